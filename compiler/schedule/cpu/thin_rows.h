#pragma once

#include <optional>
#include <string>

#include "compiler/ir/graph.h"

namespace kiln::schedule {

/// The dim that is the length of the rows in a region of `owner`, if it may well be a few classes or
/// coordinates, and the region does enough along it to repay a second version. In that one the rows are
/// stored as columns, and each lane of a vector takes a row.
std::optional<std::string> thinDimOf(const ir::Node& owner, const ir::Region& region);

}  // namespace kiln::schedule
