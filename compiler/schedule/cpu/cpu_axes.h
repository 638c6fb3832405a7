#pragma once

#include <optional>
#include <vector>

#include "compiler/schedule/sweep_axes.h"
#include "compiler/schedule/sweep_body.h"

namespace kiln::schedule {

/// What a CPU does with each axis of a sweep.
struct CpuAxes : VectorAxis {
  std::optional<int> shared;  // Between threads.
  bool mayBeShort = false;  // The vector axis is reduced many times over, and only the call knows its length.
  int codeSize = 0;         // Roughly, in instructions.
  /// Loads that are strided along the vector axis and read many times over, so worth transposing first.
  std::vector<int> staged;
};

/// Sorts and merges the sweep's axes, and gives each its role.
CpuAxes chooseCpuAxes(Sweep& sweep, int vectorBytes, const Estimate& estimate);

/// The same for one thread without vectors, which unrolls whatever it could keep in registers.
CpuAxes chooseSerialAxes(Sweep& sweep, const Estimate& estimate);

}  // namespace kiln::schedule
