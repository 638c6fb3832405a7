#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Turns a chain of writes whose windows cover a tensor into one concatenation, which is what the derivative
/// of a split, or of unpacking a vector, comes to.
void joinUpdates(ir::Function& function);

}  // namespace kiln::passes
