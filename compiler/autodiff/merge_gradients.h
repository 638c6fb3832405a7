#pragma once

#include "compiler/ir/module.h"

namespace kiln::autodiff {

/// Makes one request of those for the same gradient by different variables, if a loop comes before them. Each
/// would get a reverse loop of its own, and only straight-line code is shared afterwards.
///
///     return grad(cost, a), grad(cost, b)   =>   return grad(cost, a, b)
void mergeGradients(ir::Function& function);

}  // namespace kiln::autodiff
