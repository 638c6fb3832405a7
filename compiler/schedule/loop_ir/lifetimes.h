#pragma once

#include "compiler/schedule/loop_ir/loop_ir.h"
#include "compiler/schedule/loop_ir/workspace.h"

namespace kiln::schedule {

/// Gives each workspace buffer and arena its lifetime: from its allocation to its last use, or to the end of
/// the loop around that use if it was allocated outside.
void assignLifetimes(const Block& body, Workspace& workspace);

}  // namespace kiln::schedule
