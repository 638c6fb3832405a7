#pragma once

#include <optional>

#include "compiler/schedule/lowering/sweep_body.h"
#include "compiler/support/thresholds.h"

/// A sweep as one thread runs it: a thread of a CPU, or the only one of a GPU's kernel.
namespace kiln::schedule {

struct NestAxes : VectorAxis {
  std::optional<int> shared;  // Between threads.
  std::optional<int> rolled;  // Stays a loop, although the others are unrolled.
  bool mayBeShort = false;  // The vector axis is reduced many times over, and only the call knows its length.
};

struct LoopNest {
  Block body;
  std::optional<SharedRange> range;  // If threads share the work, the part that `body` does.
};

/// Kept axes are outside, and reduced axes inside with their totals in registers.
LoopNest emitLoopNest(const Sweep& sweep, const NestAxes& axes, const Thresholds& thresholds,
                      Declarations& declarations);

}  // namespace kiln::schedule
