#include "compiler/autodiff/rules.h"
#include "compiler/support/diagnostic.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// Up to this many writes are compared with each other, which costs less than a table as large as the target.
constexpr int64_t kMostWritesToCompare = 64;

/// For a `Scatter` that sets, true for each write that a later one replaces.
Value* findOverwritten(Builder& builder, const Value* target, Values indices) {
  const Shape shape = indices[0]->shape();
  const Size count = elementCount(shape);
  for (Value*& index : indices) index = builder.reshape(index, {count});
  const Expr order(builder, builder.iota({count}, 0));

  if (count.isConstant() && count.constantTerm() <= kMostWritesToCompare) {
    const auto compare = [&](Op op, Value* x) {
      return order.with(builder.add(
          op, {builder.broadcast(x, {count, count}, {0}), builder.broadcast(x, {count, count}, {1})}));
    };
    Expr clashes = compare(Op::Less, order.value());
    for (Value* index : indices) clashes = clashes & compare(Op::Equal, index);
    return builder.reshape(builder.reduce(clashes.value(), Combiner::Max, {1}), shape);
  }
  Value* blank = builder.zeros({DType::I64, sizesAt(target->shape(), axisRange(0, indices.size()))});
  Value* lastWriters = builder.add(Op::Scatter, Values{blank, order.value()} + indices, Write::Set);
  const Expr winners = order.with(builder.add(Op::Gather, Values{lastWriters} + indices));
  return builder.reshape(notEqual(winners, order).value(), shape);
}

/// What reaches the part that an `Update` or a `Scatter` wrote.
Value* pullPart(Builder& builder, const Node& node, Value* cotangent) {
  if (node.op == Op::Update) return builder.slice(cotangent, node.get<WindowWrite>().window);
  const Values indices(node.operands.begin() + 2, node.operands.end());
  const Expr parts(builder, builder.add(Op::Gather, Values{cotangent} + indices));
  if (node.get<Write>() == Write::Add || elementCount(indices[0]->shape()) == 1) return parts.value();
  Value* overwritten = findOverwritten(builder, cotangent, indices);
  overwritten = builder.broadcast(overwritten, parts->shape(), axisRange(0, overwritten->rank()));
  return where(parts.with(overwritten), 0, parts).value();
}

/// What reaches the tensor that it wrote into.
Value* pullTarget(Builder& builder, const Node& node, Value* cotangent) {
  const Write write = node.op == Op::Update ? node.get<WindowWrite>().write : node.get<Write>();
  if (write == Write::Add) return cotangent;
  Values operands = node.operands;
  operands[0] = cotangent;
  operands[1] = valueOrZeros(builder, {}, node.operand(1)->type);
  return builder.add(node.op, std::move(operands), node.attribute);
}

Contribution pullOnlyOperand(Builder& builder, const Node& node, Derivative cotangent) {
  const Value* x = node.operand(0);
  Value* d = cotangent.value;
  const auto whole = [&](Value* value) { return Contribution{{value, cotangent.masked}}; };
  switch (node.op) {
    case Op::Variable: return whole(d);
    case Op::Cast: return whole(builder.cast(d, computedIn(x->dtype())));
    case Op::Broadcast: return whole(builder.sum(d, otherAxes(node.get<Broadcasting>().axes, d->rank())));
    case Op::Transpose: return whole(builder.transpose(d, inverted(node.get<Axes>())));
    case Op::Reshape: return whole(builder.reshape(d, x->shape()));
    case Op::Gather: return {cotangent, Values(node.operands.begin() + 1, node.operands.end())};
    case Op::Slice:
      // A window as large as its tensor can only flip axes, which undoes itself.
      if (d->shape() == x->shape()) return whole(builder.slice(d, node.get<Window>()));
      return {cotangent, node.get<Window>()};
    default: throw InternalError("`{}` has no transpose", infoOf(node.op).name);
  }
}

std::vector<Contribution> pullLinear(Builder& builder, const Node& node, const Derivatives& cotangents,
                                     const std::vector<bool>& wanted) {
  const Derivative cotangent = cotangents.front();
  std::vector<Contribution> contributions(wanted.size());
  if (node.op == Op::Select) {
    const Linear d(builder, cotangent);
    if (wanted[1]) contributions[1] = {d.onlyWhere({builder, node.operand(0)})};
    if (wanted[2]) contributions[2] = {d.exceptWhere({builder, node.operand(0)})};
  } else if (node.op == Op::Concat) {
    const int axis = node.get<Along>().axis;
    Size start;
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Size& length = node.operand(i)->shape()[axis];
      if (wanted[i])
        contributions[i] = {{builder.slice(cotangent.value, axis, start, length), cotangent.masked}};
      start += length;
    }
  } else if (node.op == Op::Update || node.op == Op::Scatter) {
    // The part is read first, so that the rest can be changed in place.
    if (wanted[1]) contributions[1] = {{pullPart(builder, node, cotangent.value)}};
    if (wanted[0]) contributions[0] = {{pullTarget(builder, node, cotangent.value)}};
  } else if (wanted[0]) {
    contributions[0] = pullOnlyOperand(builder, node, cotangent);
  }
  return contributions;
}

/// Applies the operation itself to the tangents of its float operands.
Derivatives pushLinear(Builder& builder, const Node& node, const Derivatives& tangents) {
  Values operands = node.operands;
  bool masked = node.op == Op::Select;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!isFloat(operands[i]->dtype())) continue;
    operands[i] = valueOrZeros(builder, tangents[i], operands[i]->type);
    masked |= tangents[i].masked;
  }
  if (node.op == Op::Cast) return {{builder.cast(operands[0], computedIn(node.result()->dtype())), masked}};
  return {{builder.add(node.op, std::move(operands), node.attribute), masked}};
}

}  // namespace

/// For operations that only move, select or convert elements, and so are linear in their float operands
/// together.
const Rule kLinearRule = {pushLinear, pullLinear};

}  // namespace kiln::autodiff
