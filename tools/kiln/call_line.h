#pragma once

#include "runtime/model/arguments.h"
#include "runtime/model/weights.h"
#include "tools/kiln/model.h"

namespace kiln::cli {

/// What a command line says about one call: `[ENTRY] [NAME=VALUE ...]`, and where the other arguments are.
struct CallLine {
  std::string entry;
  std::vector<Assignment> values;
  std::string inputs;  ///< An archive or, for training, a folder of them.

  /// Adds a NAME=VALUE, or else takes the word as `inputs`.
  void add(const std::string& word);
  /// Those that the arguments are read from.
  std::vector<std::string> files() const;
};

/// Reads the operands after MODEL, and `--inputs`.
CallLine readCallLine(const CommandLine& line);

/// The entry's arguments, from NAME=VALUE, `--dim` and an archive of inputs.
Arguments gatherArguments(const CommandLine& line, const Model& model, const CallLine& call);
Arguments gatherArguments(const CommandLine& line, const kiln_descriptor& model, const kiln_entry& entry,
                          const CallLine& call);

/// The path that an option saves weights to, or "". It is tried at once, so that no work is lost to a slip in
/// it.
std::string savePath(const CommandLine& line, const char* option = "save-weights");
SaveScope saveScope(const CommandLine& line);

inline constexpr Option kParamsOnlyOption = {"params-only", nullptr,
                                             "save the params without the optimizer's state"};
inline constexpr Option kInputsOption = {"inputs", "FILE",
                                         "take arguments by name from .npz or .safetensors"};

}  // namespace kiln::cli
