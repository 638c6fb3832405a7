#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Makes matrix products as few and as large as they can be: a batch that shares its right operand becomes
/// rows, a sum over a batch becomes part of the inner axis, and a transposed result is computed directly.
/// A derivative that sums the rows or columns of a product sums those of an operand instead.
void arrangeProducts(ir::Function& function);

}  // namespace kiln::passes
