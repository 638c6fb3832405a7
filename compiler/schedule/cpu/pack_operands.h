#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::schedule {

/// A product lays out its right operand before it starts. Where a loop or tile multiplies by the same matrix
/// again and again, this does that once, outside. Simplifying then merges the copies of one matrix.
///
///     for x in xs { h = tanh(h @ w + x) }   =>   p = pack(w); for x in xs { h = tanh(h @ p + x) }
void packOperands(ir::Function& function, const Target& target);

}  // namespace kiln::schedule
