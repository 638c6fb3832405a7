#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/sweep.h"

namespace kiln::schedule {

/// A likely value of a size, for choices that affect only speed.
using Estimate = std::function<double(const ir::Size&)>;

/// What a CPU does with each axis of a sweep.
struct CpuAxes {
  std::optional<int> vector;
  int lanes = 1;
  std::optional<int> shared;  // Between threads.
  bool unrolled = false;      // All of them, so that the sweep is straight-line code.
  bool mayBeShort = false;  // The vector axis is reduced many times over, and only the call knows its length.
  int codeSize = 0;         // Roughly, in instructions.
  std::vector<bool> varying;  // For each term, whether it changes along the vector axis.
  /// Loads that are strided along the vector axis and read many times over, so worth transposing first.
  std::vector<int> staged;
};

/// Sorts and merges the sweep's axes, and gives each its role.
CpuAxes chooseCpuAxes(Sweep& sweep, int vectorBytes, const Estimate& estimate);

}  // namespace kiln::schedule
