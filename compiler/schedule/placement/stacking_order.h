#pragma once

#include <cstdint>
#include <vector>

#include "compiler/schedule/loop_ir/workspace.h"

namespace kiln::schedule {

struct Slab {
  Lifetime lifetime;
  int64_t bytes;
};

/// An order in which to drop the slabs, each coming to rest on the earlier ones that it conflicts with, so
/// that the pile stays low.
std::vector<int> stackingOrder(const std::vector<Slab>& slabs);

}  // namespace kiln::schedule
