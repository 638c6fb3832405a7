#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::schedule {

/// Buffers and arenas start at multiples of this.
inline constexpr int64_t kWorkspaceAlignment = 64;

/// Two buffers of one arena conflict if their lifetimes share a moment. Both ends are included.
struct Lifetime {
  int first = 0;
  int last = 0;
};

/// Something that needs a place in the workspace. Its sizes use only `Function::symbols()`, and are upper
/// bounds where the true ones change within a call. A negative size counts as 0.
struct WorkspaceBuffer {
  ir::Type type;  // Scratch is u8[bytes].
  std::string name;
  ir::Origin origin;
  int arena = 0;
  Lifetime lifetime;

  /// An earlier buffer of the same size and arena. Where `isSame` is 1, the two are one and hold their
  /// contents in between; where it is 0, a replay fills this one.
  struct Predecessor {
    int buffer;
    ir::Size isSame;
  };
  std::optional<Predecessor> continues;
};

/// The arenas without a parent come first, and are the workspaces of the devices; a CPU has one. Each other
/// holds the buffers of one worker of a parallel tile, with offsets from its own start, and `copies` of it
/// lie side by side as one more buffer of its parent, which has a lower number.
struct Arena {
  int parent = -1;
  ir::Size copies = 1;
  Lifetime lifetime;
  ir::Origin origin;
  int holder = -1;             // The buffer, of no size of its own, whose offset is where the copies start.
  bool isInterleaved = false;  // The copies are mixed element by element instead, for the threads of a GPU.
};

struct Workspace {
  std::vector<WorkspaceBuffer> buffers;
  std::vector<Arena> arenas = {Arena{}};

  int deviceCount() const {
    return std::count_if(arenas.begin(), arenas.end(), [](const Arena& arena) { return arena.parent < 0; });
  }
  int deviceOf(int arena) const { return arenas[arena].parent < 0 ? arena : deviceOf(arenas[arena].parent); }
};

}  // namespace kiln::schedule
