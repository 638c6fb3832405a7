#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Computes only those rows of an oversized value that its one reader slices out, so that no window stands in
/// the way of its tiles. It runs before differentiation.
///
///     logits = (h @ w)[:, :-1]   =>   logits = h[:, :-1] @ w
void narrowSlices(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
