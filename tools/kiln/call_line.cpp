#include "tools/kiln/call_line.h"

#include <algorithm>
#include <filesystem>

#include "runtime/files/literal.h"
#include "runtime/files/tensor_file.h"
#include "runtime/text.h"
#include "runtime/training/dataset.h"
#include "tools/kiln/terminal/output.h"

namespace kiln::cli {
namespace {

bool isName(std::string_view word) {
  return std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

/// An ONNX input's name may hold a slash, as a folder's may hold an `=`.
std::optional<Assignment> splitArgument(const std::string& word) {
  if (std::optional<Assignment> plain = splitAssignment(word)) return plain;
  const size_t equals = word.find('=');
  if (std::error_code ignored;
      equals == 0 || equals == std::string::npos || std::filesystem::exists(word, ignored))
    return std::nullopt;
  return Assignment{word.substr(0, equals), word.substr(equals + 1)};
}

Error unexpectedWord(const std::string& word) {
  return {Fault::Usage, "unexpected {}; arguments are written NAME=VALUE", quote(word)};
}

}  // namespace

void CallLine::add(const std::string& word) {
  if (std::optional<Assignment> value = splitArgument(word)) {
    values.push_back(std::move(*value));
  } else if (inputs.empty()) {
    inputs = word;
  } else {
    throw unexpectedWord(word);
  }
}

std::vector<std::string> CallLine::files() const {
  std::vector<std::string> paths;
  if (isFolder(inputs)) {
    for (const std::string& name : listExamples(inputs))
      paths.push_back(std::filesystem::path(inputs) / name);
  } else if (!inputs.empty()) {
    paths.push_back(inputs);
  }
  for (const Assignment& argument : values) {
    if (!isLiteral(argument.value)) paths.push_back(splitLocation(argument.value).path);
  }
  return paths;
}

CallLine readCallLine(const CommandLine& line) {
  CallLine call{.inputs = line.text("inputs")};
  for (size_t i = 1; i < line.operands.size(); ++i) {
    const std::string& word = line.operands[i];
    if (i == 1 && isName(word)) {
      call.entry = word;
    } else if (splitArgument(word) || isFolder(word)) {
      call.add(word);
    } else {
      throw unexpectedWord(word);
    }
  }
  return call;
}

Arguments gatherArguments(const CommandLine& line, const Model& model, const CallLine& call) {
  return gatherArguments(line, model.descriptor(), model.entry(call.entry), call);
}

Arguments gatherArguments(const CommandLine& line, const kiln_descriptor& model, const kiln_entry& entry,
                          const CallLine& call) {
  Arguments arguments(model, entry);
  for (const auto& [name, value] : call.values) arguments.assign(name, value, printWarning);
  for (const auto& [name, size] : compileOptions(line).dims) {
    if (const auto dim = indexOf(dimsOf(entry), name))
      arguments.giveDim(*dim, size, fmt::format("`--dim {}={}`", name, size));
  }
  if (call.inputs.empty()) return arguments;
  if (const std::vector<std::string> spare = arguments.fillFrom(openArchive(call.inputs)); !spare.empty()) {
    printWarning(fmt::format("{}: `{}` has no use for {}", call.inputs, entry.name, listNames(spare)));
  }
  return arguments;
}

std::string savePath(const CommandLine& line, const char* option) {
  if (!line.has(option)) return "";
  const std::string path = line.text(option);
  checkWeightsPath(path);
  AtomicFile::checkWritable(path);
  return path;
}

SaveScope saveScope(const CommandLine& line) {
  if (!line.has("params-only")) return SaveScope::Everything;
  if (!line.has("save-weights") && !line.has("save-best"))
    throw Error(Fault::Usage, "--params-only needs --save-weights");
  if (line.has("resume"))
    throw Error(Fault::Usage, "--resume needs all of a run's state, which --params-only leaves out");
  return SaveScope::Params;
}

}  // namespace kiln::cli
