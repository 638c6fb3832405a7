#pragma once

#include "compiler/ir/module.h"

namespace kiln::autodiff {

/// Replaces each `Vjp` and `Jvp` by the operations that compute it. Earlier requests go first, so a later one
/// differentiates their expansions like any other code, to any order. Each order multiplies the code, so high
/// ones are refused with a Diagnostic once they have made too much of it.
void expandGradients(ir::Function& function);

}  // namespace kiln::autodiff
