#pragma once

// The compiler, as the command and the public API use it. Any number of threads may use it at once, and it
// starts no process.
//
// Its functions throw Diagnostic for a fault in the model, OptionError for a bad option, Exception for a
// file that cannot be written, std::system_error if the system refuses a resource, and InternalError for a
// fault in Kiln.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/checks/gradient_table.h"
#include "compiler/include/kiln/compile_options.h"
#include "compiler/support/diagnostic.h"
#include "compiler/support/thresholds.h"
#include "runtime/include/kiln/abi.h"

namespace kiln {

struct CheckedModel {
  std::vector<std::string> signatures;  ///< One for each entry.
  std::vector<std::string> files;       ///< The model's own and all that it imports.
};

/// Parses and checks a model.
CheckedModel check(const ModelSource& source, const CompileOptions& options = {});

/// The rows of the table that an entry gives with Check::Gradients.
std::vector<checks::CheckedGradient> checkedGradients(const ModelSource& source,
                                                      const CompileOptions& options, int entry);

enum class Form { Ir, Cpp, Llvm, Assembly, Cuda, Ptx };

struct InspectOptions {
  Form form = Form::Ir;
  std::string afterPass;  ///< For Form::Ir: one of passNames(). By default, the last.
  std::string kernel;     ///< Shows only the kernel of this name.
};

/// What the compiler makes of a model, as text.
std::string inspect(const ModelSource& source, const CompileOptions& options, const InspectOptions& what);

/// The pipeline's passes, in order.
std::vector<std::string_view> passNames();

/// Takes bytes a piece at a time.
using ByteSink = std::function<void(std::string_view)>;

/// Gives all of a tensor's bytes in its own dtype, in order. It may be asked more than once.
using WeightSource = std::function<void(const ByteSink&)>;

struct LibraryOptions {
  /// The prefix of the library's symbols. By default it comes from the file's name: `librnn.so` gives `rnn`.
  std::string name;
  std::map<std::string, WeightSource> weights;  ///< Initial values, by dotted name.
  bool externalWeights = false;  ///< Keeps all initial values in `rnn.weights`, beside `librnn.so`.
  bool writeHeader = true;       ///< Writes `rnn.h` beside `librnn.so`.
  bool debugInfo = false;        ///< Lets debuggers and profilers name the model's lines.
  std::string sourceFolder;      ///< If it is given, the library's sources are saved there.
};

struct StageTime {
  std::string stage;
  double seconds;
};

/// A model that has been optimised, scheduled and planned, but has not yet been through Clang.
class CompiledModel {
 public:
  /// Tests may replace the target's thresholds.
  explicit CompiledModel(const ModelSource& source, const CompileOptions& options = {},
                         const std::optional<Thresholds>& thresholds = {});
  CompiledModel(CompiledModel&&) noexcept;
  CompiledModel& operator=(CompiledModel&&) noexcept;
  ~CompiledModel();

  /// The descriptor that its library would have, so reports read a source and a library in the same way.
  /// Of its functions, only those that need no instance are present.
  const kiln_descriptor& descriptor() const;

  /// The model's own file and all that it imports.
  const std::vector<std::string>& files() const;

  /// How long each stage has taken so far.
  const std::vector<StageTime>& times() const;

  /// Compiles and links the library. On failure, existing files stay as they were.
  void writeLibrary(const std::string& path, const LibraryOptions& options = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// The header that writeLibrary() puts beside the library at `path`.
std::string headerPath(const std::string& path, const LibraryOptions& options = {});
/// Likewise, its file of external weights.
std::string externalWeightsPath(const std::string& path, const LibraryOptions& options = {});

struct ToolchainInfo {
  std::string kilnVersion;
  std::string llvmVersion;
  std::string cpu;  ///< What "native" means here.
  std::vector<std::string> cpuFeatures;
};

ToolchainInfo toolchainInfo();

}  // namespace kiln
