#include "compiler/passes/if_conversion.h"

#include <algorithm>

#include "compiler/analysis/size_conditions.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

bool canSpeculate(const Region* arm) {
  const auto isRequirement = [](const Node* node) { return node->op == Op::Require; };
  const auto isUnsafe = [](const Node* node) { return reliesOnRequirements(*node); };
  return std::ranges::all_of(arm->nodes, [](const Node* node) { return node->regions.empty(); }) &&
         (std::ranges::none_of(arm->nodes, isRequirement) || std::ranges::none_of(arm->nodes, isUnsafe));
}

/// Where the dims choose the arm, they may be why a window fits, or why a write is cheap.
bool isShapedByDims(const Node& branch) {
  const auto dependsOnShapes = [](const Node* node) {
    return analysis::isWrite(*node) || reliesOnRequirements(*node);
  };
  return analysis::indicatorOf(branch, 0) && std::ranges::any_of(branch.regions, [&](const Region* arm) {
           return std::ranges::any_of(arm->nodes, dependsOnShapes);
         });
}

std::optional<Values> speculate(Builder& builder, Node& branch) {
  if (branch.op != Op::If || branch.results.empty() || !std::ranges::all_of(branch.regions, canSpeculate) ||
      isShapedByDims(branch))
    return std::nullopt;
  Value* condition = branch.operand(0);
  Region* requirements[] = {builder.graph().newRegion(), builder.graph().newRegion()};
  for (const int arm : {0, 1}) {
    for (Node* node : branch.regions[arm]->nodes) {
      for (Value*& operand : node->operands) {
        if (node->op != Op::Check) break;
        Value* passing = builder.filled(operand->type, 1);
        operand = arm == 0 ? builder.select(condition, operand, passing)
                           : builder.select(condition, passing, operand);
      }
      (node->op == Op::Require ? requirements[arm] : builder.region())->nodes.push_back(node);
    }
  }
  if (!requirements[0]->nodes.empty() || !requirements[1]->nodes.empty())
    builder.branch(condition, requirements[0], requirements[1]);

  Values results;
  for (size_t i = 0; i < branch.results.size(); ++i)
    results.push_back(
        builder.select(condition, branch.regions[0]->results[i], branch.regions[1]->results[i]));
  return results;
}

/// Rewrites `select(p, sum + t, sum)` as `sum + select(p, t, -0)`, which rounds alike, for sums that start at
/// a carry and end in one. Others stay as a derivative's loop has them, so that a tape can serve it.
class IncrementSelector {
 public:
  explicit IncrementSelector(const Loop& loop) {
    for (const Carry& carry : loop.carries) sums_.insert(carry.current);
    for (Values pending = each(loop.carries, &Carry::next); !pending.empty();) {
      const Node* node = pending.back()->producer;
      pending.pop_back();
      const bool isTerm = node && (node->op == Op::Add || node->op == Op::Sub || node->op == Op::Select);
      if (isTerm && carried_.insert(node).second) pending = std::move(pending) + node->operands;
    }
  }

  std::optional<Values> operator()(Builder& builder, const Node& node) {
    if (sumBefore(node)) sums_.insert(node.result());
    if (node.op != Op::Select || !carried_.contains(&node)) return std::nullopt;
    Values then = historyOf(node.operand(1)), otherwise = historyOf(node.operand(2));
    if (then.back() != otherwise.back() || !sums_.contains(then.back())) return std::nullopt;
    Value* sum = nullptr;
    for (; !then.empty() && !otherwise.empty() && then.back() == otherwise.back(); otherwise.pop_back()) {
      sum = then.back();
      then.pop_back();
    }
    return Values{addWhere(builder, node.operand(0), false, otherwise,
                           addWhere(builder, node.operand(0), true, then, sum))};
  }

 private:
  Value* sumBefore(const Node& node) const {
    if (node.op != Op::Add && node.op != Op::Sub) return nullptr;
    if (sums_.contains(node.operand(0))) return node.operand(0);
    return node.op == Op::Add && sums_.contains(node.operand(1)) ? node.operand(1) : nullptr;
  }

  /// The value, and the sums that it was built from, back to the carry.
  Values historyOf(Value* value) const {
    Values history{value};
    while (Value* before = history.back()->producer ? sumBefore(*history.back()->producer) : nullptr)
      history.push_back(before);
    return history;
  }

  Value* addWhere(Builder builder, Value* condition, bool holds, const Values& history, Value* sum) {
    for (auto step = history.rbegin(); step != history.rend(); ++step) {
      const Node& addition = *(*step)->producer;
      builder.origin = addition.origin;
      Value* term = addition.operand(addition.operand(0) == sumBefore(addition) ? 1 : 0);
      Value* nothing = builder.filled(term->type, addition.op == Op::Add ? -0.0 : 0.0);
      term = holds ? builder.select(condition, term, nothing) : builder.select(condition, nothing, term);
      sum = builder.add(addition.op, {sum, term});
      sums_.insert(sum);
    }
    return sum;
  }

  ValueSet sums_;
  NodeSet carried_;  // The sums and selections that the next carries are made by.
};

}  // namespace

void convertIfs(Function& function) {
  forEachNode(*function.body, [&](const Node& node) {
    if (node.op != Op::Loop) return;
    rewriteNodes(function.graph, *node.regions[0], speculate);
    rewriteNodes(function.graph, *node.regions[0], IncrementSelector(Loop::of(node)));
  });
}

}  // namespace kiln::passes
