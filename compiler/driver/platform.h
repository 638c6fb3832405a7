#pragma once

#include <string>
#include <vector>

#include "compiler/include/kiln/compile_options.h"
#include "compiler/support/target.h"
#include "compiler/toolchain/cpu.h"

namespace kiln::driver {

/// What a library is built for: the target, and what only the toolchain needs to know.
struct Platform {
  /// Throws OptionError if the options name no platform, or contradict each other.
  explicit Platform(const CompileOptions& options);

  Target target;
  std::vector<toolchain::InstructionSet> instructionSets;  // The best first.
  std::vector<std::string> cudaArchitectures;              // The oldest first.
  bool allowsTf32;
  bool flushesSubnormals;
};

}  // namespace kiln::driver
