#include "compiler/schedule/share_twiddles.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/builder.h"
#include "compiler/ir/walk.h"
#include "compiler/schedule/lowering/fourier.h"

namespace kiln::schedule {
namespace {

/// `tables` are those that the enclosing regions have made so far.
void shareTwiddlesIn(ir::Graph& graph, ir::Region& region, ir::Values tables, const Target& target) {
  ir::Builder builder(graph, &region);
  const auto supply = [&](ir::Node& node) {
    if (!std::holds_alternative<ir::Transform>(node.attribute)) return;
    const ir::TwiddleTable wanted = twiddlesFor(node, target);
    auto table = std::ranges::find_if(tables, [&](const ir::Value* made) {
      return made->producer->get<ir::TwiddleTable>() == wanted &&
             made->producer->origin.device == node.origin.device;
    });
    builder.origin = node.origin;
    if (table == tables.end()) table = tables.insert(table, builder.add(ir::Op::Twiddles, {}, wanted));
    node.operands.push_back(*table);
  };
  for (ir::Node* node : std::exchange(region.nodes, {})) {
    supply(*node);
    for (ir::Region* inner : node->regions)
      node->op == ir::Op::If ? shareTwiddlesIn(graph, *inner, tables, target) : forEachNode(*inner, supply);
    region.nodes.push_back(node);
  }
}

}  // namespace

void shareTwiddles(ir::Function& function, const Target& target) {
  shareTwiddlesIn(function.graph, *function.body, {}, target);
}

}  // namespace kiln::schedule
