#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Replaces what only differentiation needed: the identities go, and composites become the primitives that
/// the back ends have.
void decompose(ir::Function& function);

}  // namespace kiln::passes
