#include <limits>
#include <numbers>

#include "compiler/passes/stabilize/forms.h"

// Functions that change method in a tail. Each method is given a harmless argument where it is not selected,
// so that derivatives of every order stay finite.

namespace kiln::passes {

using namespace ir;

namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();
/// Below this, softplus(x) rounds to exp(x).
constexpr double kSoftplusTail = -40;
/// From here on, this many terms of erfc's asymptotic series reach the last place of an f32 or an f64.
constexpr double kErfcTail = 8;
constexpr int kErfcTermsF32 = 5;
constexpr int kErfcTermsF64 = 15;
/// From here on, exp(x) hides both 1 and exp(-x), and its cube still fits an f32.
constexpr double kGrowthTailF32 = 20;
constexpr double kGrowthTailF64 = 40;

Scaled scaledErfc(const Expr& x) {
  const Expr isTail = less(kErfcTail, x);
  const Expr far = where(isTail, x, kErfcTail);
  const Expr square = far * far;
  const Expr ratio = -0.5 / square;
  Expr series = x.filled(1);
  for (int k = isSingle(x->dtype()) ? kErfcTermsF32 : kErfcTermsF64; k > 0; --k)
    series = 1 + (2 * k - 1) * ratio * series;
  const Expr tail = std::numbers::inv_sqrtpi * series / far;
  const Expr mantissa = where(isTail, tail, apply(Op::Erfc, {where(isTail, 0, x)}));
  return {mantissa, where(isTail, -square, 0)};
}

Expr isInGrowthTail(const Expr& exponent) {
  return less(isSingle(exponent->dtype()) ? kGrowthTailF32 : kGrowthTailF64, exponent);
}

}  // namespace

Expr logOfDifference(const Expr& a, const Expr& b) {
  const Expr subtractsZero = equal(b, -kEndless);
  return a + apply(Op::Log1mexp, {where(subtractsZero, -kEndless, b - a)});
}

Expr logOfMixture(const Expr& weights, const Expr& x, const Axes& axes) {
  const Expr isAbsent = equal(weights, 0);
  const Expr peak = reduce(where(isAbsent, -kEndless, x), Combiner::Max, axes);
  const Expr shift = apply(Op::StopGradient, {where(less(apply(Op::Abs, {peak}), kEndless), peak, 0)});
  const Expr shifted = x - spread(shift, x->shape(), axes);
  // A term without weight may lie far above the peak, and must stay 0.
  const double highest = isSingle(x->dtype()) ? 88 : 709;
  const Expr powers = apply(Op::Exp, {where(isAbsent & less(highest, shifted), highest, shifted)});
  return shift + apply(Op::Log, {sum(weights * powers, axes)});
}

Expr logSoftplus(const Expr& x) {
  const Expr isTail = less(x, kSoftplusTail);
  return where(isTail, x, apply(Op::Log, {apply(Op::Softplus, {where(isTail, 0, x)})}));
}

Scaled Scaled::of(Op f, const Expr& x) {
  if (f == Op::Erfc) return scaledErfc(x);
  if (f == Op::Ndtr) {
    const auto [mantissa, exponent] = scaledErfc(-std::numbers::sqrt2 / 2 * x);
    return {0.5 * mantissa, exponent};
  }
  const Expr exponent = f == Op::Expm1 ? x : apply(Op::Abs, {x});
  const Expr isTail = isInGrowthTail(exponent);
  const Expr tail =
      f == Op::Sinh ? where(less(x, 0), -0.5, x.filled(0.5)) : x.filled(f == Op::Cosh ? 0.5 : 1);
  return {where(isTail, tail, apply(f, {where(isTail, 0, x)})), where(isTail, exponent, 0)};
}

Expr logCosh(const Expr& x) {
  const Expr size = where(less(x, 0), -x, x);  // abs(x) would make the second derivative 0 at 0.
  const Expr isTail = isInGrowthTail(size);
  // cosh(x) - 1 = expm1(x)² / (2 exp(x))
  const Expr excess = apply(Op::Expm1, {where(isTail, 0, size)});
  const Expr near = apply(Op::Log1p, {excess * excess / (2 * excess + 2)});
  return where(isTail, size - std::numbers::ln2, near);
}

Expr logErfc(const Expr& x) {
  const auto [mantissa, exponent] = scaledErfc(x);
  const Expr isNearOne = less(x, 0.5);
  const Expr near = apply(Op::Log1p, {0 - apply(Op::Erf, {where(isNearOne, x, 0)})});
  return where(isNearOne, near, apply(Op::Log, {mantissa}) + exponent);
}

}  // namespace kiln::passes
