#pragma once

#include <optional>

#include "compiler/schedule/lowering/sweep_body.h"
#include "compiler/support/thresholds.h"

/// A sweep as one thread runs it: a thread of a CPU, or the only one of a GPU's kernel.
namespace kiln::schedule {

inline constexpr int kSharesPerCycle = 32;

struct NestAxes : VectorAxis {
  std::optional<int> shared;  // Between threads.
  std::optional<int> rolled;  // Stays a loop, although the others are unrolled.
  int cycleShare = 0;         // The time of a position, in units of 1 / kSharesPerCycle.
  /// If only the call knows how long the many rows along the vector axis are: the lanes for short ones.
  std::optional<int> shortRowLanes;
};

struct LoopNest {
  Block body;
  std::optional<SharedRange> range;  // If threads share the work, the part that `body` does.
};

/// Kept axes are outside, and reduced axes inside with their totals in registers.
LoopNest emitLoopNest(const Sweep& sweep, const NestAxes& axes, const Thresholds& thresholds,
                      Declarations& declarations);

}  // namespace kiln::schedule
