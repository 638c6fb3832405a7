#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// The types that a node's results must have. Throws `InternalError` if it breaks its operation's rule.
std::vector<Type> resultTypes(const Node& node);

}  // namespace kiln::ir
