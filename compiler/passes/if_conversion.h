#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Turns the branches inside loops into straight-line code, so that the loop passes need not look into them.
/// A sum that a branch adds to becomes an accumulator again. `formBranches` restores the branches afterwards.
///
///     if p { cost += log(v); v = f(v) }   =>   cost += select(p, log(v), -0)
///                                              v = select(p, f(v), v)
///
/// A check in a branch becomes `check select(p, ok, true)`. A branch stays if it holds a loop, which might
/// never end, or is unsafe without its `Require`s.
void convertIfs(ir::Function& function);

}  // namespace kiln::passes
