#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/schedule/loop_ir/program.h"

namespace kiln::schedule {

/// A call of a function that `codegen_templates` has for every target. Its first argument says who runs it,
/// and its last may be scratch; the target adds those.
struct Routine {
  std::string name;  // Of its kernel.
  std::string function;
  std::vector<Expr> arguments;
  Work work;
  std::optional<RoutineFamily> family;  // If a CPU compiles it apart.
  std::optional<ir::Size> cpuScratch;   // In bytes.
  ir::Size gpuBlocks;                   // As many as would have work.
  std::optional<ir::Size> gpuScratch;
};

}  // namespace kiln::schedule
