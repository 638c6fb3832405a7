#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::toolchain {

enum class Architecture { X86_64, AArch64 };

/// "x86_64" or "aarch64".
std::string_view nameOf(Architecture architecture);

/// What one piece of machine code may use. Only whole levels are used, so that a library can check for them.
struct InstructionSet {
  Architecture architecture = Architecture::X86_64;
  int level = 1;
  std::string tuning = "generic";  ///< The processor to schedule instructions for.

  /// As `-march` spells it.
  std::string name() const;
  bool hasAvx512() const;
  int vectorBytes() const;
};

/// The instruction sets that `--cpu NAME` stands for, best first. Throws OptionError for an unknown name.
std::vector<InstructionSet> instructionSetsFor(std::string_view name);

/// Those of this machine's features that generated code can use.
std::vector<std::string> hostFeatures();

}  // namespace kiln::toolchain
