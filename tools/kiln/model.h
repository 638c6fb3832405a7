#pragma once

#include <optional>

#include "compiler/driver/compile.h"
#include "runtime/files/csv.h"
#include "runtime/model/instance.h"
#include "runtime/model/names.h"
#include "runtime/model/weight_matching.h"
#include "tools/kiln/command_line.h"

namespace kiln::cli {

/// The MODEL operand.
const std::string& modelPath(const CommandLine& line);

/// The MODEL operand of a command that has no use for a built library.
ModelSource modelSource(const CommandLine& line);

CompileOptions compileOptions(const CommandLine& line);

/// Warns of each of these options that is given.
void warnOfIdleOptions(const CommandLine& line, std::initializer_list<const char*> options,
                       std::string_view reason);

/// From `--memory-budget`, `--threads`, `--devices` and `--seed`.
kiln_options instanceOptions(const CommandLine& line);

/// The model that a command line names: a source, which this compiles, or a built library.
class Model {
 public:
  /// Reports take `--dim` as the size to report on. Other commands also specialise the code for it.
  /// A summary shows nothing that the optional passes change, and does not wait for them.
  enum class Purpose { Summary, Report, Call };

  Model(const CommandLine& line, Purpose purpose, Check check = Check::None);

  const kiln_descriptor& descriptor() const {
    return library_ ? library_->descriptor() : compiled_->descriptor();
  }

  /// The entry of this name or, for "", the only one.
  const kiln_entry& entry(const std::string& name) const { return findEntry(descriptor(), name, path_); }

  const kiln_options& options() const { return options_; }

  /// Makes an instance, with the values of `--weights` but the random stream of `--seed`. Only for
  /// Purpose::Call.
  Instance open() const;

 private:
  const CommandLine& line_;
  std::string path_;
  Check check_;
  kiln_options options_;
  std::optional<CompiledModel> compiled_;
  std::optional<Library> library_;
};

/// The values of `--weights`, or none. `note` is told what `--partial-weights` loaded.
std::vector<StoredWeight> readWeightsOption(const CommandLine& line, const kiln_descriptor& model,
                                            const Warn& note);

/// Those that `--weights` reads.
std::vector<std::string> weightsFiles(const CommandLine& line);

inline constexpr Option kWeightsOption = {"weights", "FILE",
                                          "load params and state from a save, a checkpoint or its folder"};
inline constexpr Option kRenameOption = {
    "rename", "KEY=NAME", "rename keys of --weights: '*.weight=*.W.T' also transposes them", true};
inline constexpr Option kPartialWeightsOption = {"partial-weights", nullptr,
                                                 "load only what matches, and say what that is"};
inline constexpr Option kSeedOption = {"seed", "N", "fixes initial values and random numbers (default: 0)"};

}  // namespace kiln::cli
