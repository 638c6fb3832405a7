#pragma once

#include <vector>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

/// Cutting a loop down to some of its values, or to some of its steps.
namespace kiln::ir {

/// The values that `roots` are computed from, in this step or through carries in earlier ones.
ValueSet ancestorsOf(const Loop& loop, const Values& roots);

/// The loop with its sequences sliced to one piece of `tiles`.
Loop cutSequences(TileBuilder& tiles, Loop loop);

/// Appends to the body of `tiles` a copy of a loop, which starts from `initial` and runs only the steps of
/// one piece. Its sequences must hold just those steps. If it breaks, the tiles stop there too, and the rest
/// of each of its outputs is undefined.
Loop copySteps(TileBuilder& tiles, const Loop& loop, const Values& initial);

}  // namespace kiln::ir
