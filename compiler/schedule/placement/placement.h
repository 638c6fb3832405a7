#pragma once

#include <vector>

#include "compiler/schedule/loop_ir/workspace.h"
#include "compiler/schedule/placement/size_compiler.h"

namespace kiln::schedule {

/// The slots in which a call finds where everything lies.
struct Placement {
  std::vector<Slot> offsets;     // Of each buffer, in its arena.
  std::vector<Slot> totalBytes;  // Of each buffer's copies together.
  std::vector<Slot> arenaBytes;  // Of one copy of each arena.
};

/// Fixes an order in which each buffer starts at the highest end of the earlier ones that it conflicts with.
/// That is safe for any sizes, and adds a few steps to the program for each buffer.
Placement placeBuffers(const Workspace& workspace, SizeCompiler& sizes);

}  // namespace kiln::schedule
