#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Loop distribution: where one recurrence feeds another through a product, as the layers of a recurrent
/// network do, runs each for a chunk of steps in turn. `batchSteps` can then batch that product too.
///
///     for x in xs {                    tile chunk of xs {
///       h = f(h, x)              =>      for x in chunk { h = f(h, x); collect hs = h }
///       k = g(k, h @ w)                  for h in hs { k = g(k, h @ w) }
///     }                                }
void distributeLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
