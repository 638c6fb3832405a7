#pragma once

#include "compiler/batching/splits.h"

namespace kiln::batching {

/// The axes of a loop's carries along which its rows never meet, except in sums that it accumulates.
std::vector<Split> splitsOfLoop(const ir::Node& node, Search search);

}  // namespace kiln::batching
