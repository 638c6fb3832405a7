#pragma once

#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {

/// How a CPU runs an operation by a function of `codegen_templates/cpu/routines`.
struct CpuRoutine {
  ir::Op op;
  MakeCall makeCall;
  const char* family = nullptr;  // If it is compiled apart from the kernels: see `RoutineFamily`.
  ir::Size (*scratchBytes)(const ir::Node& node, const ir::Size& workers, const kn::Thresholds&) = nullptr;
};

/// Products are the emitter's own, since their operands may have been packed.
const CpuRoutine& cpuRoutineFor(const ir::Node& node);

}  // namespace kiln::schedule
