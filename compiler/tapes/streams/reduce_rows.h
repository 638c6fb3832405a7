#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Moves into a loop the work on its collected rows that ends in totals over the steps, in a few rows, in
/// narrower ones, or in another recurrence. The rows are then never stored, and have no cotangent, so the
/// gradient obeys a budget. It runs before differentiation.
///
///     for x in xs {                              for t, x in xs {
///       h = f(h, x); collect hs = h        =>      old = h; h = f(h, x)
///     }                                            if t >= 1 { cost += sum((h - old) ** 2) }
///     cost = sum((hs[1:] - hs[:-1]) ** 2)        }
void reduceRowsInLoops(ir::Function& function);

}  // namespace kiln::tapes
