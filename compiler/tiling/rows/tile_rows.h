#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Puts each connected run of nodes that are independent along one axis into a parallel tile over that axis,
/// so that a few rows pass through all of them while they are in the cache. Reductions across the axis become
/// partial results, combined in an order that depends on shapes alone. A loop joins together with the loops
/// that read its tape, which splits a recurrence's batch across threads outside the time loop.
///
///     z = x @ w                    parallel tile rows of x {
///     p = softmax(z)        =>       z = rows @ w; p = softmax(z); collect parts = sum(p * y[rows])
///     cost = sum(p * y)            }
///                                  cost = sum(parts)
void tileRows(ir::Function& function, const Target& target);

/// The same for loops alone. After checkpointing, this reaches those that could not share a tile with
/// their readers.
void tileLoopRows(ir::Function& function, const Target& target);

/// The same within the steps of loops, for those that go through a large table, as an iterative fit does. It
/// runs after the passes that need a step to be free of tiles.
void tileStepRows(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
