#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Computes a costly function of gathered values on their table, and gathers the results.
///
///     lgamma(exp(v)[group])   =>   lgamma(exp(v))[group]
///
/// Only the call knows which is the longer. So the table must be known to be small, or have had costly work
/// done on each element anyway, which bounds what can be lost.
void gatherResults(ir::Function& function);

}  // namespace kiln::passes
