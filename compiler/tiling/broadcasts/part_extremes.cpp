#include "compiler/tiling/broadcasts/part_extremes.h"

#include <algorithm>

#include "compiler/analysis/comparisons.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/variants.h"
#include "compiler/tiling/broadcasts/oversized.h"

namespace kiln::tiling {
namespace {

using namespace ir;

/// Appends the nodes that make an oversized value, each after those that it needs.
void collectCone(const Value* value, const ValueSet& oversized, std::vector<const Node*>& cone) {
  if (!oversized.contains(value) || std::ranges::count(cone, value->producer) > 0) return;
  for (const Value* operand : value->producer->operands) collectCone(operand, oversized, cone);
  cone.push_back(value->producer);
}

/// The extremes that share oversized values with an earlier one, and what each is made of.
std::unordered_map<const Node*, std::vector<const Node*>> sharedExtremes(const Region& region,
                                                                         const OversizeFinder& finder) {
  const ValueSet variables = variablesIn(region);
  ValueSet oversized = finder.find(region, variables);
  // A broadcast takes no memory, but its cotangent does.
  for (const Node* node : region.nodes)
    if (node->op == Op::Broadcast && !variables.contains(node->result())) oversized.insert(node->result());
  std::unordered_map<const Node*, std::vector<const Node*>> cones;
  NodeSet taken;
  for (const Node* node : region.nodes) {
    if (!analysis::takesExtreme(*node)) continue;
    std::vector<const Node*> cone;
    collectCone(node->operand(0), oversized, cone);
    const auto isShared = [&](const Node* inner) {
      return taken.contains(inner) && kindOf(inner->op) != OpKind::Elementwise && !isView(*inner);
    };
    if (std::ranges::any_of(cone, isShared)) cones[node] = cone;
    taken.insert(cone.begin(), cone.end());
  }
  return cones;
}

}  // namespace

void partExtremes(Function& function, const Target& target) {
  const Region& body = *function.body;
  if (std::ranges::count_if(body.nodes, [](const Node* node) { return analysis::takesExtreme(*node); }) < 2)
    return;
  const OversizeFinder finder(function, target.thresholds);
  if (!takesDerivatives(body) || sharedExtremes(body, finder).empty()) return;
  const Node* branch = passes::splitThroughDerivatives(function, 0);
  if (!branch) return;
  Region& lean = *branch->regions[0];
  const auto cones = sharedExtremes(lean, finder);
  rewriteNodes(function.graph, lean, [&](Builder& builder, const Node& node) -> std::optional<Values> {
    if (!cones.contains(&node)) return std::nullopt;
    Cloner copies;
    for (const Node* inner : cones.at(&node)) copies.clone(builder, *inner);
    return copies.clone(builder, node)->results;
  });
}

}  // namespace kiln::tiling
