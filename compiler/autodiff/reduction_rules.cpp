#include <limits>

#include "compiler/autodiff/rules.h"
#include "compiler/ir/control_flow.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// Moves each element one step in the direction of the accumulation, and fills the first place with 1.
Expr shifted(const Expr& x, int axis, bool reverse) {
  Builder& builder = x.builder();
  Type edge = x->type;
  edge.shape[axis] = 1;
  Value* ones = builder.filled(edge, 1);
  Value* padded =
      builder.add(Op::Concat, reverse ? Values{x.value(), ones} : Values{ones, x.value()}, Along{axis});
  return x.with(builder.slice(padded, axis, reverse ? 1 : 0, x->shape()[axis]));
}

Expr accumulate(const Expr& x, Combiner combiner, int axis, bool reverse) {
  return x.with(x.builder().add(Op::Cumulative, {x.value()}, Accumulation{combiner, axis, reverse}));
}

/// For each element, the product of the others that it is reduced with. Dividing would fail at zeros.
Expr productOfOthers(const Expr& x, const Axes& axes) {
  Builder& builder = x.builder();
  Axes order = otherAxes(axes, x->rank());
  const int last = order.size();
  Shape flat = sizesAt(x->shape(), order);
  flat.push_back(elementCount(sizesAt(x->shape(), axes)));
  order.insert(order.end(), axes.begin(), axes.end());

  Value* moved = builder.transpose(x.value(), order);
  const Expr rows = x.with(builder.reshape(moved, flat));
  const Expr before = accumulate(shifted(rows, last, false), Combiner::Product, last, false);
  const Expr others = before * accumulate(shifted(rows, last, true), Combiner::Product, last, true);
  return x.with(builder.transpose(builder.reshape(others.value(), moved->shape()), inverted(order)));
}

/// s[i] = terms[i] + factors[i] * s[i - 1] along an axis, or from the other end.
Linear linearRecurrence(const Expr& factors, const Linear& terms, int axis, bool reverse) {
  Builder& builder = factors.builder();
  LoopBuilder loop(builder, factors->shape()[axis]);
  const Expr factor(loop.body(), loop.addSequence(builder.moveAxis(factors.value(), axis, 0)));
  const Expr term = factor.with(loop.addSequence(builder.moveAxis(terms.expr().value(), axis, 0)));
  const Linear previous = terms.with(factor.with(loop.addCarry(builder.zeros(term->type))));
  Value* next = (term + previous.times(factor).expr()).value();
  loop.loop().carries[0].next = next;
  loop.loop().reverse = reverse;
  loop.addOutput(next);
  return terms.with(factors.with(builder.moveAxis(loop.finish().outputs[0].whole, 0, axis)));
}

template <bool pulling>
Linear cumulative(const Node& node, int /*operand*/, const Linear& d) {
  const auto [combiner, axis, reverse] = node.get<Accumulation>();
  if (combiner == Combiner::Sum) return d.with(accumulate(d.expr(), combiner, axis, reverse != pulling));
  const Expr x = d.expr().with(node.operand(0));
  const Expr earlier = shifted(x.with(node.result()), axis, reverse);
  if (!pulling) return linearRecurrence(x, d.times(earlier), axis, reverse);
  return linearRecurrence(shifted(x, axis, !reverse), d, axis, !reverse).times(earlier);
}

const Axes& axesOf(const Node& node) {
  return node.op == Op::Reduce ? node.get<Reduction>().axes : node.get<Axes>();
}

/// Another operation on the node's operand, along the same axes.
Expr ofOperand(Op op, const Node& node, const Expr& beside) {
  return beside.with(beside.builder().add(op, node.operands, axesOf(node)));
}

/// Scales a derivative that is shaped like the operand by each element's effect on its reduction.
Linear weigh(const Node& node, const Linear& d) {
  const Expr x = d.expr().with(node.operand(0));
  const Axes& axes = axesOf(node);
  if (node.op == Op::Norm) return d.times(ofOperand(Op::Direction, node, x));
  if (node.op == Op::LogSumExp) {
    // Unlike exp(x - result), a softmax stays accurate where the result is large.
    const Linear weighted = d.times(ofOperand(Op::Softmax, node, x));
    return weighted.exceptWhere(equal(x, -std::numeric_limits<double>::infinity()));
  }

  const Combiner combiner = node.get<Reduction>().combiner;
  if (combiner == Combiner::Sum) return d;
  if (combiner == Combiner::Product) return d.times(productOfOthers(x, axes));
  const Expr isNan = notEqual(x, x);
  const Expr wins = isNan | equal(x, spread(x.with(node.result()), x->shape(), axes));
  const Expr winners = sum(x.with(x.builder().cast(wins.value(), x->dtype())), axes);
  return d.times(spread(1 / winners, x->shape(), axes)).onlyWhere(wins);
}

/// Gives each element the sum of its row.
Linear rowTotals(const Linear& d, const Axes& axes) {
  return d.with(spread(sum(d.expr(), axes), d.expr()->shape(), axes));
}

Linear minus(const Linear& a, const Linear& b) { return a.with(a.expr() - b.expr()); }

template <bool pulling>
Linear normalization(const Node& node, int /*operand*/, const Linear& d) {
  const Expr y = d.expr().with(node.result());
  const Axes& axes = axesOf(node);
  if (node.op == Op::Direction) {
    const Expr length = spread(ofOperand(Op::Norm, node, y), y->shape(), axes);
    const Linear across = minus(d, rowTotals(d.times(y), axes).times(y));
    return across.exceptWhere(equal(length, 0)).over(length);
  }
  // An element of -inf has the probability 0, and takes no part.
  if (node.op == Op::Softmax) return minus(d, rowTotals(d.weightedBy(y), axes)).weightedBy(y);
  const Expr shares = ofOperand(Op::Softmax, node, y);
  return minus(d, pulling ? rowTotals(d, axes).weightedBy(shares) : rowTotals(d.weightedBy(shares), axes));
}

Linear pushReduction(const Node& node, int /*operand*/, const Linear& tangent) {
  return tangent.with(sum(weigh(node, tangent).expr(), axesOf(node)));
}

Linear pullReduction(const Node& node, int /*operand*/, const Linear& cotangent) {
  return weigh(node, cotangent.with(spread(cotangent.expr(), node.operand(0)->shape(), axesOf(node))));
}

}  // namespace

const Rule kReductionRule = ruleFromPartials<pushReduction, pullReduction>();
const Rule kCumulativeRule = ruleFromPartials<cumulative<false>, cumulative<true>>();
const Rule kNormalizationRule = ruleFromPartials<normalization<false>, normalization<true>>();

}  // namespace kiln::autodiff
