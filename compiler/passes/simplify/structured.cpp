#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// The window that scalar indices pick, if they are sizes that surely lie within the tensor.
std::optional<Window> windowPicked(const Node& node, size_t firstIndex) {
  const Shape& shape = node.operand(0)->shape();
  Window window = Window::whole(shape);
  for (size_t axis = 0; firstIndex + axis < node.operands.size(); ++axis) {
    const auto index = knownSize(node.operand(firstIndex + axis));
    if (!index || index->constantTerm() < INT32_MIN || index->constantTerm() > INT32_MAX ||
        !provablyAtMost(0, *index) || !provablyAtMost(*index + 1, shape[axis])) {
      return std::nullopt;
    }
    window.starts[axis] = *index;
    window.shape[axis] = 1;
  }
  return window;
}

Value* simplifyGather(Builder& builder, const Node& node) {
  const auto window = windowPicked(node, 1);
  return window ? builder.reshape(builder.slice(node.operand(0), *window), node.result()->shape()) : nullptr;
}

Value* simplifyScatter(Builder& builder, const Node& node) {
  const auto window = windowPicked(node, 2);
  if (!window) return nullptr;
  Value* part = builder.reshape(node.operand(1), window->shape);
  return builder.add(Op::Update, {node.operand(0), part}, WindowWrite{*window, node.get<Write>()});
}

Value* simplifyUpdate(Builder& builder, const Node& node) {
  const auto& [window, write] = node.get<WindowWrite>();
  Value* target = node.operand(0);
  Value* part = node.operand(1);
  if (window == Window::whole(target->shape()))
    return write == Write::Set ? part : builder.add(Op::Add, {target, part});
  return write == Write::Add && !node.origin.asWritten && isUniformly(part, 0) ? target : nullptr;
}

Value* simplifyConcat(Builder& builder, const Node& node) {
  Values parts = node.operands;
  std::erase_if(parts, [&](const Value* part) { return part->shape()[node.get<Along>().axis] == 0; });
  if (parts.size() == 1) return parts.front();
  return parts.size() < node.operands.size() ? rebuild(builder, node, std::move(parts)) : nullptr;
}

/// Reduces the operand of a view, which has axis `sources[a]` where the view has axis a. The result's axes
/// keep their order.
Value* reduceSource(Builder& builder, const Node& node, const Axes& sources) {
  const auto& [combiner, axes] = node.get<Reduction>();
  Value* source = node.operand(0)->producer->operand(0);
  Axes reduced;
  for (const int axis : axes) reduced.push_back(sources[axis]);
  std::sort(reduced.begin(), reduced.end());
  const Axes remaining = otherAxes(reduced, source->rank());
  Axes order;
  for (const int axis : otherAxes(axes, sources.size())) {
    order.push_back(std::find(remaining.begin(), remaining.end(), sources[axis]) - remaining.begin());
  }
  return builder.transpose(builder.reduce(source, combiner, std::move(reduced)), std::move(order));
}

Value* reduceWithoutUnitAxes(Builder& builder, const Node& node) {
  const auto& [combiner, axes] = node.get<Reduction>();
  Value* x = node.operand(0);
  const Axes kept = longAxes(x->shape());
  Axes reduced;
  for (size_t place = 0; place < kept.size(); ++place) {
    if (std::binary_search(axes.begin(), axes.end(), kept[place])) reduced.push_back(place);
  }
  Value* total = builder.reduce(builder.reshape(x, squeezed(x->shape())), combiner, std::move(reduced));
  return builder.reshape(total, node.result()->shape());
}

/// A sum along an axis that only repeats is a product, and any other such axis can be added afterwards.
Value* sumOfBroadcast(Builder& builder, const Node& node, const Node& broadcast) {
  const auto& [shape, kept] = broadcast.get<Broadcasting>();
  const Axes& axes = node.get<Reduction>().axes;
  Axes summed;
  Axes places;
  Size repeats = 1;
  int source = 0;
  int place = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool isKept = std::binary_search(kept.begin(), kept.end(), axis);
    const bool isSummed = std::binary_search(axes.begin(), axes.end(), axis);
    if (isKept) (isSummed ? summed : places).push_back(isSummed ? source : place);
    if (!isKept && isSummed) repeats *= shape[axis];
    source += isKept;
    place += !isSummed;
  }
  Value* total = builder.sum(broadcast.operand(0), std::move(summed));
  if (repeats != 1) {
    Value* count =
        builder.broadcast(builder.cast(builder.sizeValue(repeats), total->dtype()), total->shape());
    total = builder.add(Op::GuardedMul, {count, total});
  }
  return builder.broadcast(total, node.result()->shape(), std::move(places));
}

Value* simplifyReduce(Builder& builder, const Node& node) {
  const auto& [combiner, axes] = node.get<Reduction>();
  Value* x = node.operand(0);
  if (elementCount(sizesAt(x->shape(), axes)) == 1) return builder.reshape(x, node.result()->shape());
  if (const Literal* constant = uniformConstant(x);
      constant && *constant == identityOf(combiner, x->dtype())) {
    return builder.broadcast(builder.constant(*constant), node.result()->shape());
  }
  const Node* inner = x->producer;
  if (!inner) return nullptr;
  if (inner->op == Op::Transpose) return reduceSource(builder, node, inner->get<Axes>());
  if (inner->op == Op::Reshape && inner->operand(0)->shape() == squeezed(x->shape())) {
    return reduceWithoutUnitAxes(builder, node);
  }
  if (combiner != Combiner::Sum || node.origin.asWritten || !isFloat(x->dtype())) return nullptr;
  if (inner->op == Op::Neg) return builder.add(Op::Neg, {rebuildOn(builder, node, inner->operand(0))});
  return inner->op == Op::Broadcast ? sumOfBroadcast(builder, node, *inner) : nullptr;
}

/// A sign moves from an operand, which would have to be stored, to the result.
Value* simplifyMatmul(Builder& builder, const Node& node) {
  if (node.origin.asWritten) return nullptr;
  for (const int side : {0, 1}) {
    const Node* neg = node.operand(side)->producerIf(Op::Neg);
    if (neg && neg->result()->dtype() == node.result()->dtype()) {
      Values operands = node.operands;
      operands[side] = neg->operand(0);
      return builder.add(Op::Neg, {rebuild(builder, node, std::move(operands))});
    }
  }
  return nullptr;
}

}  // namespace

Value* simplifyStructured(Builder& builder, const Node& node) {
  switch (node.op) {
    case Op::Gather: return simplifyGather(builder, node);
    case Op::Scatter: return simplifyScatter(builder, node);
    case Op::Update: return simplifyUpdate(builder, node);
    case Op::Concat: return simplifyConcat(builder, node);
    case Op::Reduce: return simplifyReduce(builder, node);
    case Op::Matmul: return simplifyMatmul(builder, node);
    default: return nullptr;
  }
}

}  // namespace kiln::passes
