#include "compiler/passes/gather_results.h"

#include <algorithm>

#include "compiler/analysis/parent_regions.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/simplify.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

constexpr int kDeepestFormula = 4;
constexpr int64_t kSmallTable = 64;

bool isCostly(const Node* node) {
  return node && kindOf(node->op) == OpKind::Elementwise && infoOf(node->op).cost >= infoOf(Op::Exp).cost;
}

Value* repeatedScalar(const Value* value) {
  const Node* broadcast = value->producerIf(Op::Broadcast);
  return broadcast && broadcast->operand(0)->rank() == 0 ? broadcast->operand(0) : nullptr;
}

/// Whether a value is an elementwise formula of scalars and of one gather, which this finds.
bool findGather(const Value* value, const Node*& gather, int depth) {
  const Node* node = value->producer;
  if (repeatedScalar(value)) return true;
  if (!node || depth == 0) return false;
  if (node->op == Op::Gather) return (gather = gather ? gather : node) == node;
  return kindOf(node->op) == OpKind::Elementwise &&
         std::ranges::all_of(node->operands,
                             [&](const Value* operand) { return findGather(operand, gather, depth - 1); });
}

/// The formula with `source` in place of its gather.
Value* formulaOf(Builder& builder, const Value* value, Value* source) {
  if (Value* scalar = repeatedScalar(value)) return builder.broadcast(scalar, source->shape());
  if (value->producerIf(Op::Gather)) return source;
  Values operands = value->producer->operands;
  for (Value*& operand : operands) operand = formulaOf(builder, operand, source);
  return rebuild(builder, *value->producer, std::move(operands));
}

bool paysOnTable(const Node& node, const Node& gather, const ParentRegions& parents) {
  const Value* table = gather.operand(0);
  const Size count = elementCount(table->shape());
  if (gather.operands.size() != 2 || hasAtMost(node.result()->shape(), kSmallTable)) return false;
  if (hasAtMost(table->shape(), kSmallTable) ||
      provablyAtMost(2 * count, elementCount(node.result()->shape())))
    return true;
  return isCostly(table->producer) && !provablyAtMost(elementCount(node.result()->shape()), count) &&
         parents.of(*table->producer) == parents.of(node);
}

}  // namespace

void gatherResults(Function& function) {
  const ParentRegions parents(*function.body);
  bool hasChanged = false;
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const Node* gather = nullptr;
    if (!isCostly(&node) || !findGather(node.result(), gather, kDeepestFormula) || !gather ||
        !paysOnTable(node, *gather, parents))
      return nullptr;
    hasChanged = true;
    Value *table = gather->operand(0), *index = gather->operand(1);
    Value* results = builder.add(Op::Gather, {formulaOf(builder, node.result(), table), index});
    // An index outside the table reads zero.
    Value* outside = formulaOf(builder, node.result(), builder.scalar(table->dtype(), 0));
    const Expr place(builder, index),
        rows(builder, builder.broadcast(builder.sizeValue(table->shape()[0]), index->shape()));
    return builder.select((lessEqual(0, place) & less(place, rows)).value(), results,
                          builder.broadcast(outside, results->shape()));
  });
  if (hasChanged) simplify(function);
}

}  // namespace kiln::passes
