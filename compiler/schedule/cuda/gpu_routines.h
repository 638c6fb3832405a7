#pragma once

#include "compiler/schedule/lowering/routines.h"

namespace kiln::schedule {

/// How a GPU runs an operation by a function of `codegen_templates/cuda/device`.
struct GpuRoutine {
  ir::Op op;
  MakeCall makeCall;
  ir::Size (*blocks)(const ir::Node& node);  // As many as would have work.
  ir::Size (*scratchBytes)(const ir::Node& node) = nullptr;
};

/// Products and transfers are the emitter's own, and convolutions have become products.
const GpuRoutine& gpuRoutineFor(const ir::Node& node);

}  // namespace kiln::schedule
