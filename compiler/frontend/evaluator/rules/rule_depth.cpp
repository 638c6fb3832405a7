#include "compiler/frontend/evaluator/rules/rule_depth.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "compiler/frontend/evaluator/rules/cone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {
namespace {

bool marksMissingRule(const ir::Node* node) {
  return node->op == ir::Op::Check && node->get<ir::Message>().pieces.front() == kMissingRule;
}

bool lacksRule(const ir::Call& call) { return std::ranges::any_of(call.rule->nodes, marksMissingRule); }

/// Requests follow what they differentiate, so it goes backwards.
class OrderSurvey {
 public:
  void visit(const ir::Region& region, int enclosingOrder) {
    for (const ir::Node* node : std::views::reverse(region.nodes)) {
      const int order = std::max(orders_[node], enclosingOrder);
      if (kindOf(node->op) == ir::OpKind::Request) raise(variablesOf(*node), {node->operand(0)}, order + 1);
      if (node->op == ir::Op::Variable) {
        found_.reachesOnceProbe |= order >= 1 && node->result()->name == kOnceProbe;
        found_.reachesTwiceProbe |= order >= 2 && node->result()->name == kTwiceProbe;
      }
      hasRule(*node) ? visitRule(*node, order) : visitRegions(*node, order);
    }
  }

  Orders found() const { return found_; }

 private:
  void raise(const ir::Values& xs, const ir::Values& ys, int order) {
    for (const ir::Node* node : nodesBetween(xs, ys)) orders_[node] = std::max(orders_[node], order);
  }

  void visitRegions(const ir::Node& node, int order) {
    for (const ir::Region* region : node.regions) visit(*region, order);
  }

  /// The first derivative inlines the rule, and differentiates only what depends on its arguments.
  void visitRule(const ir::Node& node, int order) {
    if (order == 0) return;
    const ir::Call call = ir::Call::of(node);
    if (lacksRule(call) && !found_.missingRule) found_.missingRule = &node;
    const ir::Values& parameters = call.rule->parameters;
    if (!call.transpose)
      raise({parameters.begin() + node.results.size(), parameters.end()}, call.rule->results, order);
    visitRegions(node, order - 1);
  }

  std::unordered_map<const ir::Node*, int> orders_;
  Orders found_;
};

}  // namespace

void dropChecksWithRules(ir::Region& region) {
  std::erase_if(region.nodes,
                [](const ir::Node* node) { return node->op == ir::Op::Check && !marksMissingRule(node); });
  for (const ir::Node* node : region.nodes)
    for (ir::Region* inner : node->regions) dropChecksWithRules(*inner);
}

Orders surveyOrders(const ir::Region& body) {
  OrderSurvey survey;
  survey.visit(body, 0);
  return survey.found();
}

}  // namespace kiln::frontend
