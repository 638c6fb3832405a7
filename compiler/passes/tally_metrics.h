#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Lets a caller pool an entry's scalar results over batches. A quotient of two totals of the data, such as a
/// loss over the labels that are not ignored, must be weighted by its divisor and not by the batch's size. So
/// each result that adds up such quotients gets another, its *tally*, which runtime/training/tally.h
/// describes.
void tallyMetrics(ir::Function& function);

}  // namespace kiln::passes
