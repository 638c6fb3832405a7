#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/thresholds.h"

namespace kiln::tiling {

/// Takes out of a loop's step the work that its recurrence does not wait for, and does it for a chunk of
/// steps at once: `x @ Wx` before the chunk, and `dW += h.T @ dz` or `cost += log(v)` after it. Small
/// products become one large product, and scalar operations one vector pass. A chunk's buffers fit the cache
/// and the budget.
void batchSteps(ir::Function& function, const Thresholds& thresholds);

/// The same with chunks as long as the budget allows, for a GPU, where each costs launches.
void batchManySteps(ir::Function& function, const Thresholds& thresholds);

}  // namespace kiln::tiling
