#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Folds constants, merges equal operations, applies local identities and removes dead code. NaN and infinity
/// come out where they did. Only powers and derivatives may round differently or change the sign of a zero.
void simplify(ir::Function& function);

}  // namespace kiln::passes
