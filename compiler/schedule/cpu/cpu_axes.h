#pragma once

#include <vector>

#include "compiler/schedule/fusion/sweep_axes.h"
#include "compiler/schedule/lowering/loop_nest.h"

namespace kiln::schedule {

/// What a CPU does with each axis of a sweep.
struct CpuAxes : NestAxes {
  int codeSize = 0;  // Roughly, in instructions.
  /// Loads that are strided along the vector axis and read many times over, so worth transposing first.
  std::vector<int> staged;
  /// Other such loads lie along this axis, and are transposed a block at a time.
  std::optional<int> acrossBlocks;
};

/// Sorts and merges the sweep's axes, and gives each its role.
CpuAxes chooseCpuAxes(Sweep& sweep, int vectorBytes, const Thresholds& thresholds, const Estimate& estimate);

}  // namespace kiln::schedule
