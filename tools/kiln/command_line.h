#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/error.h"

namespace kiln::cli {

// The command is a thin layer over the runtime, and uses its vocabulary throughout.
using namespace runtime;

struct Option {
  const char* name;       ///< "output", or "output,o" with a short form.
  const char* valueName;  ///< Null for a switch.
  const char* help;
  bool repeats = false;
};

struct Assignment {
  std::string name;
  std::string value;
};

/// The words after a subcommand's name. Its accessors throw usage errors that name the option.
struct CommandLine {
  std::vector<std::string> operands;
  std::map<std::string, std::vector<std::string>> options;  ///< By long name.

  bool has(const std::string& option) const { return options.contains(option); }
  std::vector<std::string> all(const std::string& option) const;
  std::string text(const std::string& option, const std::string& otherwise = "") const;
  std::optional<int64_t> integer(const std::string& option, int64_t least, int64_t most = INT64_MAX) const;
  std::optional<double> nonNegative(const std::string& option) const;
  std::vector<Assignment> assignments(const std::string& option) const;
  void limitOperands(size_t most) const;
};

/// A subcommand. It returns its exit status, or throws.
struct Command {
  const char* name;
  const char* operands;
  const char* summary;
  std::vector<Option> options;
  int (*run)(const CommandLine& line);
};

/// Knows the command's own options and the common ones.
CommandLine parseCommandLine(const Command& command, const std::vector<std::string>& words);
std::string helpText(const Command& command);

/// Splits "NAME=VALUE" at its first `=`, if what stands before that is a name and not a path.
std::optional<Assignment> splitAssignment(std::string_view word);

/// `what` names the option in a message.
int64_t parseInteger(std::string_view text, std::string_view what, int64_t least, int64_t most = INT64_MAX);

}  // namespace kiln::cli
