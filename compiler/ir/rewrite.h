#pragma once

#include <functional>
#include <optional>

#include "compiler/ir/builder.h"

namespace kiln::ir {

/// Builds what replaces a node and gives one value for each of its results, or gives nothing to keep the
/// node.
using Rewrite = std::function<std::optional<Values>(Builder&, Node&)>;

/// Offers each node to `rewrite` in order, the nodes of its regions first. The node's operands have already
/// been replaced, and the builder stands just before it, with its origin. New nodes are not offered.
void rewriteNodes(Graph& graph, Region& region, const Rewrite& rewrite);

}  // namespace kiln::ir
