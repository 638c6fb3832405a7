#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/thresholds.h"

namespace kiln::tiling {

/// A loop whose carries are only added to is a sum of independent steps. This cuts it into parallel tiles of
/// steps, each of which sums from zero, and adds up their results.
void parallelizeSteps(ir::Function& function, const Thresholds& thresholds);

}  // namespace kiln::tiling
