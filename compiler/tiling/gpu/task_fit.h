#pragma once

#include "compiler/ir/walk.h"
#include "compiler/support/thresholds.h"

/// Who on a GPU should run a task, such as one row of a batch of recurrences.
namespace kiln::tiling {

using Runner = ir::TileForm::Runner;

/// Whether the task spends its time in steps that are small for any dims, whose tensors suit registers.
bool fitsThread(const ir::Region& task, const Thresholds& thresholds);
/// Whether it spends it in steps that a block finishes sooner than the host could launch them.
bool fitsBlock(const ir::Region& task, const Thresholds& thresholds);

/// Whether a kernel could hold the whole task: it is on one device, and has few enough inputs and operations.
bool fitsKernel(const ir::Region& task);

/// Whether a thread can run the operation, which it cannot if that stays a call of a routine.
bool runsInThread(const ir::Node& node, const Thresholds& thresholds);

/// The loops that single threads run. Batching their steps would only send registers through memory.
ir::NodeSet loopsInThreads(const ir::Region& region);

}  // namespace kiln::tiling
