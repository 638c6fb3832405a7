#pragma once

#include "compiler/schedule/fusion/sweep.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// A sweep away from the ends of its axes, where its tests for those ends are constants.
struct Interior {
  Sweep sweep;
  ir::Shape begins;
  ir::Shape ends;
};

/// Gives nothing if the sweep has no such test.
std::optional<Interior> interiorOf(const Sweep& sweep, const Thresholds& thresholds);

}  // namespace kiln::schedule
