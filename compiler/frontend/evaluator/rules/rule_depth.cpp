#include "compiler/frontend/evaluator/rules/rule_depth.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/frontend/evaluator/rules/cone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {
namespace {

bool lacksRule(const ir::Call& call) {
  return std::ranges::any_of(call.rule->nodes, [](const ir::Node* node) {
    return node->op == ir::Op::Check && node->get<ir::Message>().pieces.front() == kMissingRule;
  });
}

/// Counts how many times each node may be differentiated. Requests follow what they differentiate, so it goes
/// backwards.
class OrderSurvey {
 public:
  const ir::Node* visit(const ir::Region& region, int enclosingOrder) {
    for (const ir::Node* node : std::views::reverse(region.nodes)) {
      const int order = std::max(orders_[node], enclosingOrder);
      if (kindOf(node->op) == ir::OpKind::Request) raise(variablesOf(*node), {node->operand(0)}, order + 1);
      if (const ir::Node* found = hasRule(*node) ? visitRule(*node, order) : visitRegions(*node, order))
        return found;
    }
    return nullptr;
  }

 private:
  void raise(const ir::Values& xs, const ir::Values& ys, int order) {
    for (const ir::Node* node : nodesBetween(xs, ys)) orders_[node] = std::max(orders_[node], order);
  }

  const ir::Node* visitRegions(const ir::Node& node, int order) {
    for (const ir::Region* region : node.regions)
      if (const ir::Node* found = visit(*region, order)) return found;
    return nullptr;
  }

  /// The first derivative inlines the rule, and differentiates only what depends on its arguments.
  const ir::Node* visitRule(const ir::Node& node, int order) {
    if (order == 0) return nullptr;
    const ir::Call call = ir::Call::of(node);
    if (lacksRule(call)) return &node;
    const ir::Values& parameters = call.rule->parameters;
    if (!call.transpose)
      raise({parameters.begin() + node.results.size(), parameters.end()}, call.rule->results, order);
    return visitRegions(node, order - 1);
  }

  std::unordered_map<const ir::Node*, int> orders_;
};

}  // namespace

const ir::Node* findMissingRule(const ir::Region& body) { return OrderSurvey().visit(body, 0); }

}  // namespace kiln::frontend
