#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Rewrites formulas that overflow, underflow or cancel to forms that do not:
///
///     log(1 + exp(x))           becomes  softplus(x)
///     k * exp(x) / (exp(x) + 1) becomes  k * sigmoid(x)
///
/// Operands are rewritten first, so the rules compose. It looks through views and gathers, but never through
/// a variable that a derivative is taken by. Every other `Variable` is removed.
void stabilize(ir::Function& function);

}  // namespace kiln::passes
