#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Batches a loop whose steps are independent but for sums, and run recurrences or factor small matrices. A
/// model that is written for one example then runs as one written for a batch does.
///
///     for xs in examples {                        parallel tile some of examples {
///       h = zeros([128])                            h = zeros([R, 128])
///       for x in xs { h = tanh(x + h @ w) }   =>    for x in transpose(some) { h = tanh(x + h @ w) }
///       cost += sum(h)                              cost += sum(h)
///     }                                           }
///
/// R follows the budget down to 1. It runs after differentiation, so a gradient inside the loop and one
/// through it get the same code. `batchSteps` sees to other steps.
void batchMaps(ir::Function& function, const Target& target);

/// Whether such a loop is better batched than shared between the blocks of a GPU: its recurrences go in step,
/// and multiply by weights or add to sums that each block would have to go through.
bool gainsFromBatchOnGpu(const ir::Node& map, const Thresholds& thresholds);

}  // namespace kiln::tiling
