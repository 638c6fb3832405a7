#pragma once

#include <span>

#include "compiler/schedule/cuda/gpu_axes.h"
#include "compiler/schedule/cuda/product.h"

namespace kiln::schedule {

/// The symbols by which a kernel's threads know themselves. A block that works alone is number 0 of 1.
struct Threads {
  ir::Size thread;
  ir::Size block = 0;
  ir::Size blocks = 1;
};

/// Statements that any number of blocks can share. They end with no barrier.
struct GpuLoops {
  Block body;
  ir::Size blocks;  // As many as would have work.
};

/// A total for each part of a row goes to the place after that of the part before.
GpuLoops emitGpuLoops(const Sweep& sweep, const GpuAxes& axes, const Threads& threads,
                      Declarations& declarations);

/// Each row goes through all the sweeps in turn, in the hands of the same threads.
GpuLoops emitRowLoops(std::span<const Sweep> sweeps, const GpuAxes& axes, const Threads& threads,
                      Declarations& declarations);

/// The epilogue has the product's shape, and runs on each element in the thread that made it.
GpuLoops emitProductLoops(const Product& product, const Sweep* epilogue, const Threads& threads,
                          Declarations& declarations);

inline Statement barrier() { return Evaluate{call("barrier", {})}; }

}  // namespace kiln::schedule
