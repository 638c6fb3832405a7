#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Folds constants, merges equal operations, applies local identities and removes dead code. Only powers and
/// derivatives may round differently or change the sign of a zero. NaN and infinity come out where they did,
/// except that a power of ±0.5 takes a square root's values at -0 and -infinity.
void simplify(ir::Function& function);

}  // namespace kiln::passes
