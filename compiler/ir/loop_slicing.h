#pragma once

#include <vector>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

/// Cutting a loop down to some of its values, or to some of its steps.
namespace kiln::ir {

/// The values that `roots` are computed from, in this step or through carries in earlier ones.
ValueSet ancestorsOf(const Loop& loop, const Values& roots);

/// The loop with its sequences sliced to the steps in [start, start + length).
Loop cutSequences(Builder& builder, Loop loop, const Size& start, const Size& length);

/// Appends a copy of a loop that does not break, which starts from `initial` and runs only the steps in
/// [start, start + length). Its sequences must hold just those steps.
Loop copySteps(Builder& builder, const Loop& loop, const Size& start, const Size& length,
               const Values& initial);

}  // namespace kiln::ir
