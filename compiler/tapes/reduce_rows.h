#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Moves into a loop the work on its collected rows that ends in sums over the steps. The rows are then never
/// stored, and have no cotangent, so the gradient obeys a budget. It runs before differentiation.
///
///     for x in xs {                              for x, y in xs, ys {
///       h = f(h, x); collect hs = h         =>     h = f(h, x); cost += sum((h - y) ** 2)
///     }                                          }
///     cost = sum((hs - ys) ** 2)
void reduceRowsInLoops(ir::Function& function);

}  // namespace kiln::tapes
