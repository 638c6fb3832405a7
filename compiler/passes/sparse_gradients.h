#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Keeps the gradient of a large table as the rows that were looked up, where all that is done with it is to
/// reduce it and to update the state elementwise.
///
///     g = scatter(zeros, parts, ids) add           rows, sums = parts added up for each distinct id
///     v = 0.9 * v + g                        =>    vs = 0.9 * v[rows] + sums; ws = w[rows] - lr * vs
///     w = w - lr * v                               v = 0.9 * v + 0; w = w - lr * v
///                                                  v[rows] = vs; w[rows] = ws
///
/// Each element goes through the same operations as before. The pass over the other rows is skipped if it
/// would change nothing, as in `w - lr * 0`. A call that looks up too many rows takes the dense form.
void keepGradientsSparse(ir::Function& function, const Target& target);

}  // namespace kiln::passes
