#pragma once

#include <optional>

#include "compiler/schedule/cuda/device_map.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// How a whole loop, or each task of a parallel tile, could run inside one kernel.
struct Residency {
  bool needsOneThread;  // Its tensors are so small that they can live in that thread's registers.
  /// Negative if a step is too much for one block, so that launches for each would be quicker. It may depend
  /// on the call's dims.
  ir::Size margin;
};

/// Nothing, if it spans devices or could never be small enough.
std::optional<Residency> residencyOf(const ir::Node& control, const DeviceMap& devices,
                                     const Thresholds& thresholds);

/// From how many tasks on each should have a thread rather than a block. Nothing, if none can.
std::optional<int64_t> fewestTasksForThreads(const ir::Node& tile, const Thresholds& thresholds);

}  // namespace kiln::schedule
