#include <numbers>

#include "codegen_templates/common/special/orders.h"
#include "compiler/autodiff/rules.h"
#include "compiler/ir/walk.h"
#include "compiler/support/diagnostic.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

using kn::special::codeOfSlope;
using kn::special::kMaxOrder;
using kn::special::ordersOf;
using std::numbers::inv_sqrtpi;
using std::numbers::sqrt2;

/// The orders of one more derivative by the argument that is `operand`.
Expr raisedOrders(const Node& node, int operand, const Expr& orders) {
  const int step = codeOfSlope(operand - 1);
  const Literal* known = uniformConstant(orders.value());
  if (!known) return orders + step;
  const int raised = static_cast<int>(known->floatAt(0)) + step;
  if (degreeOf(ordersOf(raised)) > kMaxOrder && node.op != Op::Polygamma)
    throw Diagnostic(node.origin.span, "too many derivatives are taken of this special function")
        .note({}, "its series have derivatives up to order {}", kMaxOrder);
  return orders.filled(raised);
}

Linear scaleByNextOrder(const Node& node, int operand, const Linear& d) {
  Values operands = node.operands;
  operands[0] = raisedOrders(node, operand, d.expr().with(operands[0])).value();
  return d.times(d.expr().with(d.expr().builder().add(node.op, std::move(operands))));
}

/// The slope of log_ndtr is the hazard at -x, which far to the left exceeds -x only slightly. The excess is
/// slow to find, but at infinity.
Expr logNdtrCurvature(const Expr& x, const Expr& slope) {
  const Expr isFar = less(x, -2.5);
  const Expr far =
      -1 - apply(Op::NormalExcess, {1, where(isFar, -x, std::numeric_limits<double>::infinity())});
  return where(isFar, far, -apply(Op::GuardedMul, {slope, x + slope}));
}

/// The normal density at y = ndtri(p), from its tail, since exp(-y² / 2) would magnify the rounding of y.
Expr densityAtQuantile(const Expr& p, const Expr& y) {
  const Expr isLow = less(y, 0);
  const Expr tail = where(isLow, p, 1 - p);
  return apply(Op::GuardedMul, {tail, apply(Op::LogNdtrSlope, {where(isLow, y, -y)})});
}

/// y keeps the log odds of the gamma distribution equal to those of the normal one at z.
Linear scaleByQuantileSlope(const Expr& a, const Expr& z, const Expr& y, bool byShape, const Linear& d) {
  const Expr run = apply(Op::GammaLogOdds, {codeOfSlope(1), a, y});
  if (byShape) return -d.times(apply(Op::GammaLogOdds, {codeOfSlope(0), a, y}) / run);
  const Expr below = apply(Op::LogNdtrSlope, {z});
  return d.times((below + apply(Op::LogNdtrSlope, {-z})) / run);
}

Linear scaleBySpecialSlope(const Node& node, int operand, const Linear& d) {
  const Expr x = d.expr().with(node.operand(operand));
  const Expr y = x.with(node.result());
  switch (node.op) {
    case Op::Hypot: return d.times(where(equal(y, 0), 0, x / y));
    case Op::Logit: return d.over(x * (1 - x));
    case Op::Log1mexp: {
      const Expr power = apply(Op::Exp, {x});
      return -d.times(power / (0 - apply(Op::Expm1, {x})));
    }
    case Op::Erfcx: return d.times(-sqrt2 * (y * apply(Op::NormalExcess, {0, sqrt2 * x})));
    case Op::Erfinv: return d.times(0.5 / inv_sqrtpi * apply(Op::Exp, {y * y}));
    case Op::Ndtr: return d.times(inv_sqrtpi / sqrt2 * apply(Op::Exp, {-0.5 * x * x}));
    case Op::Ndtri: return d.over(densityAtQuantile(x, y));
    case Op::LogNdtr: return d.times(apply(Op::LogNdtrSlope, {x}));
    case Op::LogNdtrSlope: return d.times(logNdtrCurvature(x, y));
    case Op::GammaLogQuantile:
      return scaleByQuantileSlope(x.with(node.operand(0)), x.with(node.operand(1)), y, operand == 0, d);
    default: throw InternalError("`{}` has no derivative", infoOf(node.op).name);
  }
}

}  // namespace

const Rule kOrdersRule = ruleFromPartials<scaleByNextOrder>();
const Rule kSpecialRule = ruleFromPartials<scaleBySpecialSlope>();

}  // namespace kiln::autodiff
