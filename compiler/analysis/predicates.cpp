#include "compiler/analysis/predicates.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace kiln::analysis {

using namespace ir;

namespace {

/// A chain of `else if` would otherwise take quadratic time. Dropping a predicate is always safe.
constexpr size_t kMostPredicates = 8;

void keepCommon(Conjunction& kept, const Conjunction& other) {
  std::erase_if(kept, [&](const Predicate& predicate) { return std::ranges::count(other, predicate) == 0; });
}

}  // namespace

Value* uniformConditionOf(const Node& node) {
  if (node.op != Op::Select) return nullptr;
  Value* condition = node.operand(0);
  while (condition->rank() > 0 && condition->producerIf(Op::Broadcast))
    condition = condition->producer->operand(0);
  return condition->rank() == 0 ? condition : nullptr;
}

Value* onlyWhere(Builder& builder, Predicate predicate, Value* value) {
  Value* anything = builder.undefined(value->type);
  return predicate.holds ? builder.select(predicate.condition, value, anything)
                         : builder.select(predicate.condition, anything, value);
}

Predicates::Predicates(const Region& region) {
  for (const Value* result : region.results) use(result, {});
  for (auto place = region.nodes.rbegin(); place != region.nodes.rend(); ++place) {
    const Node& node = **place;
    Conjunction& own = nodes_[&node];
    if (!node.results.empty() && !hasEffect(node)) own = of(node.result());
    for (const Value* result : node.results) keepCommon(own, of(result));

    Value* condition = uniformConditionOf(node);
    const bool narrows = condition && own.size() < kMostPredicates &&
                         std::ranges::count(own, condition, &Predicate::condition) == 0;
    const Values inputs = inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      Conjunction under = own;
      if (narrows && i > 0) under.push_back({condition, i == 1});
      use(inputs[i], under);
    }
  }
}

const Conjunction& Predicates::of(const Value* value) const {
  const auto found = values_.find(value);
  return found == values_.end() ? none_ : found->second;
}

void Predicates::use(const Value* value, const Conjunction& under) {
  const auto [entry, isNew] = values_.emplace(value, under);
  if (!isNew) keepCommon(entry->second, under);
}

}  // namespace kiln::analysis
