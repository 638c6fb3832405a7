#include "compiler/passes/sort_values.h"

#include "compiler/analysis/uses.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// The operand of a transpose, and its axis for each of the value's; or else the value and its own axes.
std::pair<Value*, Axes> beforeTranspose(Value* value) {
  const Node* transpose = value->producerIf(Op::Transpose);
  if (!transpose) return {value, axisRange(0, value->rank())};
  return {transpose->operand(0), transpose->get<Axes>()};
}

/// What a gather gives, if its index along `axis` is the order of its table and the others change nothing.
Value* sortedAlong(Builder& builder, const Node& gather, int axis, const Uses& uses) {
  Value* table = gather.operand(0);
  Value* index = gather.operand(1 + axis);
  const auto [order, back] = beforeTranspose(index);
  const Node* sort = order->producerIf(Op::Argsort);
  if (!sort || !uses.soleUser(order) || !uses.soleUser(index) || back[axis] != table->rank() - 1)
    return nullptr;
  Value* keys = sort->operand(0);
  const bool ordersTable =
      index == order ? keys == table : beforeTranspose(keys) == std::pair(table, inverted(back));
  for (const int other : otherAxes({axis}, table->rank()))
    if (!holdsPositions(gather.operand(1 + other), other)) return nullptr;
  return ordersTable ? builder.transpose(builder.add(Op::Sort, {keys}), back) : nullptr;
}

}  // namespace

void sortValues(Function& function) {
  bool sorts = false;
  forEachNode(*function.body, [&](const Node& node) { sorts |= node.op == Op::Argsort; });
  if (!sorts) return;
  const Uses uses(*function.body);
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const int rank = node.result()->rank();
    if (node.op != Op::Gather || node.operands.size() != 1 + rank ||
        node.result()->type != node.operand(0)->type)
      return nullptr;
    for (const int axis : axisRange(0, rank))
      if (Value* sorted = sortedAlong(builder, node, axis, uses)) return sorted;
    return nullptr;
  });
  removeDeadCode(function);
}

}  // namespace kiln::passes
