#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Turns a collected value of which only the last row is read into a carry. It runs before differentiation,
/// which would otherwise give the value a cotangent with a row for each step.
///
///     for x in xs { collect ys = f(x) }; y = ys[-1]   =>   for x in xs { y = f(x) }
void carryLastRows(ir::Function& function);

}  // namespace kiln::tapes
