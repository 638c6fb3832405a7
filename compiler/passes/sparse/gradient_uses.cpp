#include "compiler/passes/sparse/gradient_uses.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/state_versions.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/passes/sparse/row_formulas.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

bool isPointwise(const Node* node) { return node && kindOf(node->op) == OpKind::Elementwise; }

bool reducesWhole(const Node& node) {
  return node.op == Op::Reduce && node.result()->rank() == 0 &&
         node.get<Reduction>().combiner != Combiner::Product;
}

}  // namespace

GradientUses::GradientUses(const Function& function, const Region& region, Value* gradient)
    : uses_(*function.body) {
  const std::vector<const Node*> reached = followForwards(region, gradient);
  const NodeSet isReached(reached.begin(), reached.end());
  const ValueSet state = versionsOfState(function, 0);
  const auto keepsIt = [&](const Node* user) {
    return !user || (!isReached.contains(user) && user->op != Op::Reduce);
  };
  const auto goesByRows = [&](const Node* user) {
    return formulas_.contains(user) || results_.contains(user);
  };

  bool isNeededWhole = false;
  for (const Node* node : reached | std::views::reverse) {
    const std::vector<Node*>& users = uses_.of(node->result());
    if (state.contains(node->result()) && std::ranges::any_of(users, keepsIt)) {
      results_.insert(node);
      formulas_.insert(node);
    } else if (std::ranges::any_of(users, goesByRows)) {
      formulas_.insert(node);
      isNeededWhole |= !std::ranges::all_of(users, goesByRows);
    }
  }
  staysSparse_ = !results_.empty() && !isNeededWhole && std::ranges::all_of(uses_.of(gradient), goesByRows);
}

/// Gives the elementwise nodes that the gradient reaches, and notes the reductions that need no other tensor.
std::vector<const Node*> GradientUses::followForwards(const Region& region, Value* gradient) {
  std::vector<const Node*> nodes;
  ValueSet reached{gradient}, alone{gradient};
  ValueSet others;  // Other such gradients and their formulas, which have their own turn.
  forEachNode(region, [&](const Node& node) {
    if (!isPointwise(&node)) {
      if (reducesWhole(node) && alone.contains(node.operand(0))) results_.insert(&node);
      const auto isSum = [&](const Value* base) { return isUniformly(base, 0) || others.contains(base); };
      for (const Value* result : node.results) {
        if (result != gradient && result->shape() == gradient->shape() &&
            std::ranges::any_of(basesOf(result), isSum))
          others.insert(result);
      }
    } else if (anyIn(node.operands, others)) {
      others.insert(node.result());
    } else if (anyIn(node.operands, reached)) {
      nodes.push_back(&node);
      reached.insert(node.result());
      if (std::ranges::all_of(node.operands,
                              [&](const Value* x) { return alone.contains(x) || repeatsScalar(x); }))
        alone.insert(node.result());
    }
  });
  return nodes;
}

bool GradientUses::isInlined(const Value* value) const {
  return isPointwise(value->producer) && (formulas_.contains(value->producer) || uses_.soleUser(value));
}

}  // namespace kiln::passes
