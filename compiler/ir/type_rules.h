#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// The types that a node's results must have. Throws `InternalError` if it breaks its operation's rule.
std::vector<Type> resultTypes(const Node& node);

/// Whether the operation only moves, selects or casts elements, which is all that can be done to halves.
bool takesHalves(Op op, const Attribute& attribute);

}  // namespace kiln::ir
