#include "compiler/toolchain/routines.h"

#include <fmt/core.h>
#include <llvm/ADT/StringRef.h>

namespace kiln::toolchain {

Unit routineUnit(std::string_view family, std::string_view dtype, const InstructionSet& instructions) {
  return {fmt::format("{}_{}", family, dtype),
          fmt::format("#include \"codegen_templates/cpu/routines/{}_impl.h\"\nusing namespace "
                      "kn;\nKN_INSTANTIATE_{}({});\n",
                      family, llvm::StringRef(family).upper(), dtype),
          instructions};
}

Unit shellUnit(Architecture architecture, TargetKind target) {
  // A shell uses the oldest instructions, so that it can tell any CPU what it lacks.
  return {fmt::format("{}_shell", nameOf(target)),
          fmt::format("#include \"codegen_templates/{}\"\n",
                      target == TargetKind::Cuda ? "cuda/host/shell.h" : "library/cpu_shell.h"),
          {architecture}};
}

std::string prebuiltPath(const Unit& unit) {
  return fmt::format("{}/{}.o", unit.instructions.name(), unit.name);
}

}  // namespace kiln::toolchain
