#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Takes the power in a derivative from the one that it is the derivative of, where a region computes both.
///
///     p = x ** y; slope = y * x ** (y - 1)   =>   slope = y * loweredPow(p, x, y - 1)
void lowerPowers(ir::Function& function);

}  // namespace kiln::passes
