#pragma once

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// Turns convolutions and their gradients into gathers and matrix products, for a target that has no routine
/// for them. The gathered patches are made for a few images or rows at a time, so that they obey the budget.
///
///     y = conv(x, w)   =>   tile some of x { patches = gather(some); join y = flatten(w) @ patches }
void convolveByProducts(ir::Function& function);

}  // namespace kiln::schedule
