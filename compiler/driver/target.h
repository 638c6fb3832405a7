#pragma once

#include <string>
#include <vector>

#include "compiler/include/kiln/compile_options.h"
#include "compiler/toolchain/cpu.h"

namespace kiln::driver {

/// What a library is built for.
struct Target {
  /// Throws OptionError if the options name no target, or contradict each other.
  explicit Target(const CompileOptions& options);

  bool isForGpus() const { return !cudaArchitectures.empty(); }

  std::vector<toolchain::InstructionSet> instructionSets;  // The best first.
  std::vector<std::string> cudaArchitectures;              // The oldest first.
  bool allowsTf32;
  bool flushesSubnormals;
};

}  // namespace kiln::driver
