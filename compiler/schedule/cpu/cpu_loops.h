#pragma once

#include <optional>

#include "compiler/schedule/cpu/cpu_axes.h"

namespace kiln::schedule {

struct CpuLoops {
  Block body;
  std::optional<SharedRange> range;  // If threads share the work, the part that `body` does.
};

/// The loop nest of a sweep: kept axes outside, reduced axes inside with their totals in registers.
CpuLoops emitCpuLoops(const Sweep& sweep, const CpuAxes& axes, Declarations& declarations);

}  // namespace kiln::schedule
