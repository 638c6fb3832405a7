#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Replaces what only differentiation needed: the identities go, and composites become the primitives that
/// the back ends have.
void decompose(ir::Function& function);

/// Writes each `CholeskyAdjoint` as a product and two solves, for a target that has no routine for it.
void decomposeCholeskyAdjoints(ir::Function& function);

}  // namespace kiln::passes
