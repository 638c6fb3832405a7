#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Moves work that is the same at each step out of loops and tiles, though never out of a branch.
void hoistInvariants(ir::Function& function);

/// The same before differentiation, so that the derivative of such work is taken once too. It moves only
/// operations whose derivative stays zero if the loop has no steps.
void hoistBeforeDerivatives(ir::Function& function);

}  // namespace kiln::passes
