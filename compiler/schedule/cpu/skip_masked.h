#pragma once

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// Leaves out the columns that a triangular mask hides from all the rows of a tile. Each row has one value in
/// all of those, which is followed to the sums and products that end them, so even a NaN there still counts.
///
///     s = select(column <= row, q @ k.T, -inf)   =>   w = start + length
///     y = softmax(s) @ v                              s = select(column <= row, q @ k[:w].T, -inf)
///                                                     y = p @ v[:w] + pRest * sum(v[w:])
void skipMaskedColumns(ir::Function& function);

}  // namespace kiln::schedule
