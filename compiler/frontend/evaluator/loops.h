#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Unrolls a loop over a list, and makes any other a `Loop` of the IR.
void run(Context& c, const ast::Loop& loop);

/// The step indices of the run-time loops around the current point.
ir::Values enclosingLoopIndices(const Context& c);

}  // namespace kiln::frontend
