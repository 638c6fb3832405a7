#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Unrolls a loop over a few unit vectors, as a Jacobian or a Hessian has. Their zeros then fold away, and
/// what the directions share fuses with them instead of being stored.
///
///     for i in range(2) { u = one_hot(i, 2); collect j = u[0] * a + u[1] * b }   =>   j = stack([a, b])
void unrollDirections(ir::Function& function, const Target& target);

}  // namespace kiln::passes
