#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Loop fission: takes out of a step the work that the recurrence does not wait for, and does it for a chunk
/// of steps at once. Small products become one large product, and scalar operations one vector pass.
///
///     for x in xs {                        tile chunk of xs {
///       h = tanh(x @ u + h @ w)       =>     zs = chunk @ u
///       cost += log(sum(h))                  for z in zs { h = tanh(z + h @ w); collect sums = sum(h) }
///     }                                      cost += sum(log(sums))
///                                          }
///
/// A chunk's buffers fit the cache and the budget. If the loop breaks, the work after it covers only the
/// steps that ran. Expensive work that matters only at some steps is done for just those.
void batchSteps(ir::Function& function, const Target& target);

/// From 1 to `most`, for steps that each hold so many bytes. Weights that overflow the cache anyway
/// are repaid only by a chunk as large as they are.
ir::Size stepsPerChunk(const ir::Size& stepBytes, const ir::Size& weightBytes, int64_t most,
                       const Thresholds& thresholds);

}  // namespace kiln::tiling
