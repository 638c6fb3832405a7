#include "compiler/batching/batcher.h"

#include "compiler/analysis/costs.h"
#include "compiler/ir/walk.h"

namespace kiln::batching {
namespace {

using namespace analysis;
using namespace ir;

constexpr double kSmallTable = 64;

Axes shifted(Axes axes) {
  for (int& axis : axes) ++axis;
  return axes;
}

Axes keepingSteps(const Axes& axes) {
  Axes all = shifted(axes);
  all.insert(all.begin(), 0);
  return all;
}

Window keepingSteps(Window window, const Size& steps) {
  window.starts.insert(window.starts.begin(), 0);
  window.steps.insert(window.steps.begin(), 1);
  window.shape = withLeading(steps, window.shape);
  return window;
}

/// The attribute for operands that all have the new axis.
Attribute batchedAttribute(const Node& node, const Size& steps) {
  switch (node.op) {
    case Op::Broadcast:
      return Broadcasting{withLeading(steps, node.result()->shape()),
                          keepingSteps(node.get<Broadcasting>().axes)};
    case Op::Transpose: return keepingSteps(node.get<Axes>());
    case Op::Reshape: return withLeading(steps, node.get<Shape>());
    case Op::Slice: return keepingSteps(node.get<Window>(), steps);
    case Op::Update:
      return WindowWrite{keepingSteps(node.get<WindowWrite>().window, steps), node.get<WindowWrite>().write};
    case Op::Concat: return Along{node.get<Along>().axis + 1};
    case Op::Reduce: return Reduction{node.get<Reduction>().combiner, shifted(node.get<Reduction>().axes)};
    default: return node.attribute;
  }
}

/// Whether each step pays for the whole of a table anyway. If not, a copy of it for each step would cost far
/// more than the few elements that a step touches.
bool isMadeAnew(const Value* table) {
  const Node* maker = behindViews(table)->producer;
  return maker && maker->regions.empty() && maker->op != Op::Update && maker->op != Op::Scatter;
}

}  // namespace

bool canBatch(const Node& node, const ValueSet& varying) {
  switch (node.op) {
    case Op::Gather: return !varying.contains(node.operand(0)) || isMadeAnew(node.operand(0));
    case Op::Update:
    case Op::Scatter: return uniformConstant(node.operand(0)) || typicalCount(node.result()) <= kSmallTable;
    case Op::Concat:
    case Op::Reduce: return true;
    case Op::Matmul:
      return node.result()->rank() == 2 &&
             (!varying.contains(node.operand(0)) || !varying.contains(node.operand(1)));
    default: return kindOf(node.op) == OpKind::Elementwise || isView(node);
  }
}

Value* StepBatch::batched(Value* value) {
  if (varies(value)) return batched_[value];
  return builder_.broadcast(invariants_[value], withLeading(steps_, value->shape()));
}

Value* StepBatch::summed(Value* value) {
  return sums_.contains(value) ? sums_[value] : builder_.sum(batched(value), {0});
}

Value* StepBatch::mergeSteps(Value* matrices) {
  return builder_.reshape(matrices, {steps_ * matrices->shape()[1], matrices->shape()[2]});
}

Value* StepBatch::multiplyRows(Value* matrices, Value* matrix, Guards guards) {
  Value* product = builder_.matmul(mergeSteps(matrices), matrix, guards);
  return builder_.reshape(product, {steps_, matrices->shape()[1], matrix->shape()[1]});
}

Value* StepBatch::batchedResult(const Node& node) {
  if (node.op == Op::Matmul) {
    Value* a = node.operand(0);
    Value* b = node.operand(1);
    const Guards guards = guardsIn(node.attribute);
    if (!varies(b)) return multiplyRows(batched(a), invariants_[b], guards);
    Value* columns = builder_.matrixTranspose(batched(b));
    return builder_.matrixTranspose(
        multiplyRows(columns, builder_.matrixTranspose(invariants_[a]), guards.swapped()));
  }
  Values operands;
  for (Value* operand : node.operands) operands.push_back(batched(operand));
  if (node.op == Op::Gather && !varies(node.operand(0))) {
    operands[0] = invariants_[node.operand(0)];
  } else if (node.op == Op::Gather || node.op == Op::Scatter) {
    const auto indices = operands.begin() + (node.op == Op::Gather ? 1 : 2);
    operands.insert(indices, builder_.iota((*indices)->shape(), 0));
  }
  return builder_.add(node.op, std::move(operands), batchedAttribute(node, steps_));
}

void StepBatch::add(const Node& node) {
  builder_.origin = node.origin;
  Value* result = batchedResult(node);
  result->name = node.result()->name;
  map(node.result(), result);
}

void StepBatch::addSum(const Node& node) {
  builder_.origin = node.origin;
  Values operands;
  if (node.op == Op::Matmul) {
    // The steps join the axis that the product sums over.
    Value* columns = mergeSteps(builder_.matrixTranspose(batched(node.operand(0))));
    operands = {builder_.matrixTranspose(columns), mergeSteps(batched(node.operand(1)))};
  } else {
    for (Value* operand : node.operands) operands.push_back(summed(operand));
  }
  sums_[node.result()] = builder_.add(node.op, std::move(operands), node.attribute);
}

}  // namespace kiln::batching
