#pragma once

#include "compiler/frontend/evaluator/iteration.h"

namespace kiln::frontend {

/// Runs a loop over a list, a pass for each item. If `checkpointEvery` is not 0, a gradient computes each
/// group of so many passes again.
void unroll(Context& c, const ast::Loop& loop, const Sequences& sequences, int64_t checkpointEvery);

}  // namespace kiln::frontend
