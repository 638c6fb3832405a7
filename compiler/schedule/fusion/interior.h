#pragma once

#include "compiler/schedule/fusion/sweep.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

/// A sweep away from the ends of one axis, where its tests for those ends are constants.
struct Interior {
  Sweep sweep;
  ir::Size begin;
  ir::Size end;
};

/// Gives nothing if the sweep has no such test.
std::optional<Interior> interiorOf(const Sweep& sweep, int axis, const Thresholds& thresholds);

}  // namespace kiln::schedule
