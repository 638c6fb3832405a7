#include <limits>
#include <numbers>

#include "compiler/autodiff/rules.h"
#include "compiler/support/diagnostic.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

Expr erfSlope(const Expr& x) { return 2 * std::numbers::inv_sqrtpi * apply(Op::Exp, {-(x * x)}); }

Expr oneMinusSquare(const Expr& x) {
  const Expr below = 1 - x;
  return below * (1 + x);
}

Expr arcsinRun(const Expr& x) { return apply(Op::Sqrt, {oneMinusSquare(x)}); }

Expr arccoshRun(const Expr& x) {
  const Expr below = apply(Op::Sqrt, {x - 1});
  return below * apply(Op::Sqrt, {x + 1});
}

/// For y = f(x). Where y saturates, it no longer tells the slope, which then comes from x.
Linear unary(Op op, const Expr& x, const Expr& y, const Linear& d) {
  switch (op) {
    case Op::Neg: return -d;
    case Op::Abs: return d.times(apply(Op::Sign, {x}));
    case Op::Sqrt: return d.over(y + y);
    case Op::Exp: return d.times(y);
    case Op::Expm1: return d.times(apply(Op::Exp, {x}));
    case Op::Log: return d.over(x);
    case Op::Log1p: return d.over(x + 1);
    case Op::Log2: return d.over(std::numbers::ln2 * x);
    case Op::Log10: return d.over(std::numbers::ln10 * x);
    case Op::Sin: return d.times(apply(Op::Cos, {x}));
    case Op::Cos: return -d.times(apply(Op::Sin, {x}));
    case Op::Tan: return d.times(1 + y * y);
    case Op::Arcsin: return d.over(arcsinRun(x));
    case Op::Arccos: return -d.over(arcsinRun(x));
    case Op::Arctan: return d.over(1 + x * x);
    case Op::Sinh: return d.times(apply(Op::Cosh, {x}));
    case Op::Cosh: return d.times(apply(Op::Sinh, {x}));
    case Op::Tanh: return d.times(apply(Op::TanhSlope, {x}));
    case Op::TanhSlope: return d.times(-2 * y * apply(Op::Tanh, {x}));
    case Op::Arcsinh: return d.over(apply(Op::Hypot, {1, x}));
    case Op::Arccosh: return d.over(arccoshRun(x));
    case Op::Arctanh: return d.over(oneMinusSquare(x));
    case Op::Erf: return d.times(erfSlope(x));
    case Op::Erfc: return -d.times(erfSlope(x));
    case Op::Lgamma: return d.times(apply(Op::Polygamma, {0, x}));
    case Op::Sigmoid: return d.times(apply(Op::SigmoidSlope, {x}));
    case Op::SigmoidSlope: return d.times(y * apply(Op::Tanh, {-0.5 * x}));
    case Op::Softplus: return d.times(apply(Op::Sigmoid, {x}));
    default: throw InternalError("`{}` has no derivative", infoOf(op).name);
  }
}

/// As in PyTorch, x ** 0 is flat even at 0, and so is 0 ** p for p >= 0.
Linear power(const Expr& base, const Expr& exponent, const Expr& y, bool byBase, const Linear& d) {
  if (byBase) return d.times(apply(Op::GuardedMul, {exponent, apply(Op::Pow, {base, exponent - 1})}));
  const Expr isZero = equal(base, 0);
  const Expr isFlat = isZero & lessEqual(0, exponent);
  return d.times(where(isFlat, 0, y * apply(Op::Log, {base})));
}

/// A tie gives each side half.
Linear extreme(Op op, const Expr& own, const Expr& other, const Linear& d) {
  const Expr share = where(equal(own, other), 0.5, own.filled(1));
  return d.times(share).exceptWhere(op == Op::Maximum ? less(own, other) : less(other, own));
}

/// The legs are scaled by the longer, so that their squares stay in range.
Linear angle(const Expr& own, const Expr& other, const Linear& d) {
  const Expr ownLength = apply(Op::Abs, {own});
  const Expr longer = apply(Op::StopGradient, {apply(Op::Maximum, {ownLength, apply(Op::Abs, {other})})});
  const Expr isOrigin = equal(longer, 0);
  const Expr isFlat = isOrigin | equal(longer, std::numeric_limits<double>::infinity());
  const Expr along = own / longer, across = other / longer;
  const Expr alongSquare = along * along;
  return d.times(where(isFlat, 0, across / (alongSquare + across * across) / longer));
}

/// For y = f(a, b).
Linear binary(Op op, const Expr& a, const Expr& b, const Expr& y, bool byFirst, const Linear& d) {
  const Expr& own = byFirst ? a : b;
  const Expr& other = byFirst ? b : a;
  switch (op) {
    case Op::Add: return d;
    case Op::Sub: return byFirst ? d : -d;
    case Op::Mul: return d.times(other);
    case Op::Div: return byFirst ? d.over(b) : -d.over(b).times(y);
    case Op::Mod: return byFirst ? d : -d.times(apply(Op::FloorDiv, {a, b}));
    case Op::Pow: return power(a, b, y, byFirst, d);
    case Op::Arctan2: return byFirst ? angle(a, b, d) : -angle(b, a, d);
    case Op::Maximum:
    case Op::Minimum: return extreme(op, own, other, d);
    case Op::GuardedMul: return byFirst ? d.times(b) : d.weightedBy(a);
    case Op::GuardedDiv: return byFirst ? d.over(b) : -d.over(b).weightedBy(y);
    default: throw InternalError("`{}` has no derivative", infoOf(op).name);
  }
}

/// An elementwise Jacobian is diagonal, so this serves both directions.
Linear scaleByPartial(const Node& node, int operand, const Linear& d) {
  const Expr first = d.expr().with(node.operand(0));
  const Expr y = first.with(node.result());
  if (node.operands.size() == 1) return unary(node.op, first, y, d);
  return binary(node.op, first, first.with(node.operand(1)), y, operand == 0, d);
}

}  // namespace

const Rule kElementwiseRule = ruleFromPartials<scaleByPartial>();

}  // namespace kiln::autodiff
