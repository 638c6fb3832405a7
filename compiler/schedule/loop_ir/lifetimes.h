#pragma once

#include "compiler/schedule/loop_ir/loop_ir.h"
#include "compiler/schedule/loop_ir/workspace.h"

namespace kiln::schedule {

/// Gives each workspace buffer and arena its lifetime: from its first use to its last, including the whole of
/// a loop around a use if it was allocated outside. Its allocation may come before a kernel that was queued.
void assignLifetimes(const Block& body, Workspace& workspace);

}  // namespace kiln::schedule
