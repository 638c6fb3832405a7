#pragma once

#include "compiler/autodiff/activity.h"
#include "compiler/autodiff/rules.h"
#include "compiler/ir/clone.h"

namespace kiln::autodiff {

/// Builds J v for each y, with a tangent for each x. The new code reads `inputs` in place of what it does not
/// compute. A loop is run again with its tangents beside its carries, and so is all that follows it: a tape
/// and the tape of its tangents then come from one loop and can be checkpointed.
Derivatives forwardDerivative(ir::Builder& builder, const Activity& activity, const Derivatives& tangents,
                              ir::Cloner inputs = {});

}  // namespace kiln::autodiff
