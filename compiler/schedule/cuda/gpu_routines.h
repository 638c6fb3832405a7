#pragma once

#include "codegen_templates/cuda/vendor_table.h"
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

/// A function of one of NVIDIA's libraries, which the host calls instead where it is likely to be faster.
struct VendorRoutine {
  ir::Op op;
  kn::VendorLibrary library;
  bool (*isFaster)(const ir::Node& node, const Thresholds& thresholds);
  void (*lower)(Emitter& emitter, Storage& storage, const ir::Node& node);
};

/// Null if there is none, or it would not be faster.
const VendorRoutine* vendorRoutineFor(const ir::Node& node, const Thresholds& thresholds);

}  // namespace kiln::schedule
