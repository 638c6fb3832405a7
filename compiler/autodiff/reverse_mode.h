#pragma once

#include "compiler/autodiff/activity.h"
#include "compiler/ir/builder.h"

namespace kiln::autodiff {

/// Builds vᵀ J for each x. A loop on the way is extended to stack its carries, and a loop in the other
/// direction reads those stacks and recomputes the rest of each step. A branch is recomputed likewise.
ir::Values reverseDerivative(ir::Builder& builder, const Activity& activity, ir::Value* cotangent);

}  // namespace kiln::autodiff
