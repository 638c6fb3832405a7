#pragma once

#include "compiler/autodiff/activity.h"
#include "compiler/ir/builder.h"

namespace kiln::autodiff {

/// Builds J v for an activity with one x. A loop is run again with its tangents beside its carries, and so is
/// all that follows it: a tape and the tape of its tangents then come from one loop and can be checkpointed.
ir::Value* forwardDerivative(ir::Builder& builder, const Activity& activity, ir::Value* tangent);

}  // namespace kiln::autodiff
