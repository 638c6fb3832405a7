#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::schedule {

/// Lets each call choose how much of straight-line code, such as a stack of layers, to compute twice rather
/// than keep for its derivative. The first `kiln.replays` stretches are replayed. A stretch that is kept
/// costs nothing, since its branch is lowered to no code and no copy.
///
///     h = tanh(x @ w)                h = tanh(x @ w)
///     …                        =>    …
///     dz = dh * (1 - h * h)          g = if 0 < kiln.replays { yield tanh(x @ w) } else { yield h }
///                                    dz = dh * (1 - g * g)
///
/// No pass that merges equal values may follow it.
void replayStretches(ir::Function& function, const Target& target);

}  // namespace kiln::schedule
