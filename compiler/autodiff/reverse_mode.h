#pragma once

#include "compiler/autodiff/activity.h"
#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

/// Builds vᵀ J for each x, with a cotangent for each y. A loop on the way is extended to stack its carries,
/// and a loop in the other direction reads those stacks and recomputes the rest of each step. A branch is
/// recomputed likewise.
Derivatives reverseDerivative(ir::Builder& builder, const Activity& activity, const Derivatives& cotangents);

}  // namespace kiln::autodiff
