#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Moves into a loop the work that makes its sequences of less, or of arguments. They are then never stored,
/// and have no cotangents; `batchSteps` takes that work out again, a chunk at a time. It runs before
/// differentiation.
///
///     for u in xs @ w { h = f(h, u) }   =>   for x in xs { h = f(h, x @ w) }
void sinkSequences(ir::Function& function);

}  // namespace kiln::tapes
