#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// The reverse of `convertIfs`, for the selections of users too. Inside loops, work that matters only under
/// one scalar condition moves into a branch, unless it is cheaper than a mispredicted jump.
///
///     t = scatter(h, x, i)        =>   h = if p { scatter(h, x, i) } else { h }
///     h = select(p, t, h)
void formBranches(ir::Function& function, const Target& target);

}  // namespace kiln::passes
