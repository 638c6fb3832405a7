#include "tools/kiln/command_line.h"

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <cmath>
#include <sstream>

#include "runtime/files/number.h"
#include "runtime/text.h"

namespace kiln::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpWidth = 110;

constexpr Option kCommonOptions[] = {
    {"define,D", "NAME=VALUE", "override a const with a number, bool or dtype", true},
    {"include,I", "DIR", "look for imports in this folder too", true},
    {"dim", "NAME=N", "fix the size of a dim", true},
    {"freeze", "PATTERN", "do not train the params of this name or layer, as in 'blocks.*'", true},
    {"optimize,O", "LEVEL", "-O0 skips the optional passes"},
    {"target", "cpu|cuda", "the kind of device (default: cpu)"},
    {"cpu", "NAME", "native (default), portable, or a level such as x86-64-v3"},
    {"flush-subnormals", nullptr, "take subnormal floats as zero, since some CPUs are slow on them"},
    {"cuda-arch", "sm_80,...", "the GPUs to build for, or native (default: native to run, else sm_80,sm_90)"},
    {"tf32", nullptr, "let cuBLAS round the operands of f32 products"},
    {"sync-launches", nullptr, "wait for each GPU kernel, so that a fault names its line"},
    {"devices", "NAME=cuda:0,...", "bind the model's device names to hardware"},
    {"memory-budget", "SIZE", "cap the workspace, as in 512MiB, 2GB or 1.5g"},
    {"threads", "N", "how many threads compute (default: one for each CPU)"},
    {"json", nullptr, "print one JSON object"},
    {"help,h", nullptr, "show this help"},
};

po::options_description describe(const std::string& caption, std::span<const Option> options) {
  po::options_description description(caption, kHelpWidth);
  for (const Option& option : options) {
    if (option.valueName) {
      description.add_options()(option.name, po::value<std::string>()->value_name(option.valueName),
                                option.help);
    } else {
      description.add_options()(option.name, option.help);
    }
  }
  return description;
}

po::options_description describeAll(const Command& command) {
  po::options_description all(kHelpWidth);
  if (!command.options.empty()) all.add(describe("Options", command.options));
  all.add(describe("Common options", kCommonOptions));
  return all;
}

bool mayRepeat(const Command& command, std::string_view key) {
  const auto matches = [&](const Option& option) {
    const std::string_view name = option.name;
    return option.repeats && name.substr(0, name.find(',')) == key;
  };
  return std::ranges::any_of(command.options, matches) || std::ranges::any_of(kCommonOptions, matches);
}

}  // namespace

std::vector<std::string> CommandLine::all(const std::string& option) const {
  return has(option) ? options.at(option) : std::vector<std::string>();
}

std::string CommandLine::text(const std::string& option, const std::string& otherwise) const {
  return has(option) ? options.at(option).front() : otherwise;
}

std::optional<int64_t> CommandLine::integer(const std::string& option, int64_t least, int64_t most) const {
  if (!has(option)) return std::nullopt;
  return parseInteger(text(option), "--" + option, least, most);
}

std::optional<double> CommandLine::nonNegative(const std::string& option) const {
  if (!has(option)) return std::nullopt;
  double value = -1;
  parseNumber(text(option), DType::F64, reinterpret_cast<std::byte*>(&value));
  if (!std::isfinite(value) || value < 0)
    throw Error(Fault::Usage, "--{} takes a number of 0 or more, not {}", option, quote(text(option)));
  return value;
}

std::vector<Assignment> CommandLine::assignments(const std::string& option) const {
  std::vector<Assignment> found;
  for (const std::string& word : all(option)) {
    std::optional<Assignment> assignment = splitAssignment(word);
    if (!assignment) throw Error(Fault::Usage, "--{} takes NAME=VALUE, not {}", option, quote(word));
    found.push_back(std::move(*assignment));
  }
  return found;
}

void CommandLine::limitOperands(size_t most) const {
  if (operands.size() > most) throw Error(Fault::Usage, "unexpected {}", quote(operands[most]));
}

CommandLine parseCommandLine(const Command& command, const std::vector<std::string>& words) {
  const po::options_description description = describeAll(command);
  const int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  std::vector<po::option> parsed;
  try {
    parsed = po::command_line_parser(words).options(description).style(style).run().options;
  } catch (const po::error& error) {
    throw Error(Fault::Usage, "{}; see `kiln {} --help`", error.what(), command.name);
  }
  CommandLine line;
  for (const po::option& option : parsed) {
    const std::string& key = option.string_key;
    if (line.has(key) && !mayRepeat(command, key)) throw Error(Fault::Usage, "--{} is given twice", key);
    // As from a shell variable that is not set. A run must not end without saving for that.
    if (!key.empty() && option.value == std::vector<std::string>{""})
      throw Error(Fault::Usage, "the value of --{} is empty", key);
    std::vector<std::string>& values = key.empty() ? line.operands : line.options[key];
    values.insert(values.end(), option.value.begin(), option.value.end());
  }
  return line;
}

std::string helpText(const Command& command) {
  std::ostringstream options;
  options << describeAll(command);
  return fmt::format("Usage: kiln {} {}{}[options]\n\n{}.\n{}", command.name, command.operands,
                     *command.operands ? " " : "", command.summary, options.str());
}

std::optional<Assignment> splitAssignment(std::string_view word) {
  const size_t equals = word.find_first_of("=/");
  if (equals == 0 || equals == std::string_view::npos || word[equals] != '=') return std::nullopt;
  return Assignment{std::string(word.substr(0, equals)), std::string(word.substr(equals + 1))};
}

int64_t parseInteger(std::string_view text, std::string_view what, int64_t least, int64_t most) {
  int64_t value = 0;
  if (parseNumber(text, DType::I64, reinterpret_cast<std::byte*>(&value)) == Parsed::Fits && value >= least &&
      value <= most) {
    return value;
  }
  const std::string range =
      most == INT64_MAX ? fmt::format("of {} or more", least) : fmt::format("from {} to {}", least, most);
  throw Error(Fault::Usage, "{} takes a whole number {}, not {}", what, range, quote(text));
}

}  // namespace kiln::cli
