#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Moves work that is the same at each step out of loops and tiles.
///
///     for x in xs { h = h * exp(w) + x }   =>   e = exp(w); for x in xs { h = h * e + x }
void hoistInvariants(ir::Function& function);

/// The same before differentiation, so that the derivative of such work is taken once too. It moves only
/// operations whose derivative stays zero if the loop has no steps, and takes them out of its branches too.
void hoistBeforeDerivatives(ir::Function& function);

}  // namespace kiln::passes
