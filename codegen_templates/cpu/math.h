#pragma once

#include "codegen_templates/common/special/operations.h"
#include "codegen_templates/cpu/math_gamma.h"
#include "codegen_templates/cpu/math_kernels.h"
#include "codegen_templates/cpu/math_power.h"

// The IR's transcendental operations, on scalars or vectors of f32 or f64, with the same bits for both.
// docs/math.md gives their error bounds.

namespace kn {

namespace libm {

f64 sin(f64 x) asm("sin");
f64 cos(f64 x) asm("cos");
f64 tan(f64 x) asm("tan");

}  // namespace libm

template <class V>
KN_INLINE V exp(V x) {
  using F = math::FormatOf<V>;
  const auto e = math::splitExp(math::clamp(x, F::kExpUnderflow, F::kExpOverflow), 2 * F::kBias);
  return math::doubled(V(1), e.excess, e, x);
}

template <class V>
KN_INLINE V expm1(V x) {
  using F = math::FormatOf<V>;
  const auto e = math::splitExp(math::clamp(x, math::kExpNegligible, F::kExpOverflow), F::kBias - 1);
  const V halfScale = math::powerOfTwo<V>(e.exponent);
  const V half = fma(halfScale, e.excess, halfScale - V(0.5));
  return abs(x) < V(0x1p-60) ? x : half + half;
}

template <class V>
KN_INLINE V log(V x) {
  const auto parts = math::splitAnyLog(x);
  return math::finishLog(x, parts.n, parts.mantissa - V(1));
}

template <class V>
KN_INLINE V log1p(V x) {
  const V sum = x + V(1);
  const auto parts = math::splitLog(sum);
  // The sum has lost the low bits of x, unless x is huge, so the mantissa is made again from x.
  const V scale = math::powerOfTwo<V>(2 * math::FormatOf<V>::kBias - math::nearestExponent(sum));
  const V f = x > V(0x1p60) ? parts.mantissa - V(1) : fma(x, scale, scale - V(1));
  const V result = math::finishLog(sum, parts.n, f);
  return x == V(0) ? x : result;
}

template <class V>
KN_INLINE math::LogTerms<V> math::logTerms(V x) {
  const auto parts = splitAnyLog(x);
  return {parts.n, withLogEdges(x, logNearOne(parts.mantissa - V(1), FormatOf<V>::kLog))};
}

template <class V>
KN_INLINE V tanh(V x) {
  const auto e = math::splitDecay(x + x);
  const V drop = fma(e.scale, e.excess, e.scale - V(math::kDecayUnit));
  return __builtin_elementwise_copysign(drop / (drop + V(2 * math::kDecayUnit)), x);
}

template <class V>
KN_INLINE V sigmoid(V x) {
  const auto e = math::splitDecay(x);
  const V one = V(math::kDecayUnit), small = fma(e.excess, e.scale, e.scale);
  return (x < V(0) ? small : one) / (one + small);
}

template <class V>
KN_INLINE V sigmoidSlope(V x) {
  return math::logisticSlope(x, 1);
}

template <class V>
KN_INLINE V tanhSlope(V x) {
  return math::logisticSlope(x + x, 4);
}

template <class V>
KN_INLINE V softplus(V x) {
  return maximum(x, V(0)) + math::logNearOne(exp(-abs(x)), math::FormatOf<V>::kSoftplus);
}

template <class V>
KN_INLINE V erf(V x) {
  using F = math::FormatOf<V>;
  const V a = minimum(abs(x), V(F::kErfLimit));
  const V excess = math::polynomial(a, F::kErf);
  // By itself, the product with the excess could be flushed to zero.
  const V exponent = kHasFma ? fma(-a, excess, -a) : -a * (excess + V(1));
  return __builtin_elementwise_copysign(math::moderateExpm1(exponent), x);
}

template <class V>
KN_INLINE V positiveErfcx(V x) {
  const V finite = minimum(x, V(0x1p60));
  const V scaled = math::polynomial((finite - V(2)) / (finite + V(2)), math::FormatOf<V>::kErfcx);
  return x == V(0) ? V(1) : scaled / (x + V(2));
}

template <class V>
KN_INLINE V erfc(V x) {
  const V tail = positiveErfcx(abs(x)) * math::expOfSquare(x, -1);
  return x < V(0) ? V(2) - tail : tail;
}

template <class V>
KN_INLINE V sin(V x) {
  return math::finishAngle(math::turnedSin(math::splitAngle(x), 0), x, libm::sin);
}

template <class V>
KN_INLINE V cos(V x) {
  return math::finishAngle(math::turnedSin(math::splitAngle(x), 1), x, libm::cos);
}

template <class V>
KN_INLINE V tan(V x) {
  const auto angle = math::splitAngle(x);
  return math::finishAngle(math::turnedSin(angle, 0) / math::turnedSin(angle, 1), x, libm::tan);
}

template <class V>
KN_INLINE V arcsin(V x) {
  const V folded = math::foldedArcsin(x);
  const V size = abs(x) <= V(0.5) ? folded : math::plusEighthTurns(V(-2) * folded, V(2));
  return __builtin_elementwise_copysign(size, x);
}

template <class V>
KN_INLINE V arccos(V x) {
  const auto isLow = abs(x) <= V(0.5);
  const V folded = __builtin_elementwise_copysign(math::foldedArcsin(x), x);
  return math::plusEighthTurns(isLow ? -folded : folded + folded, isLow ? V(2) : x < V(0) ? V(4) : V(0));
}

template <class V>
KN_INLINE V arctan(V x) {
  const auto direction = math::directionOf(abs(x), V(1));
  return __builtin_elementwise_copysign(math::plusEighthTurns(direction.rest, direction.eighths), x);
}

template <class V>
KN_INLINE V arctan2(V y, V x) {
  // Two infinities make a diagonal, and two zeros lie along the axis. Halving keeps the sum finite.
  const auto isTie = abs(y) == abs(x);
  const V scale = abs(y) > V(1) && abs(x) > V(1) ? V(0.5) : V(1);
  const auto [eighths, rest] =
      math::directionOf(isTie && y != V(0) ? V(1) : abs(y) * scale, isTie ? V(1) : abs(x) * scale);
  const auto isLeft = math::hasSignBit(x);
  const V size = math::plusEighthTurns(isLeft ? -rest : rest, isLeft ? V(4) - eighths : eighths);
  return __builtin_elementwise_copysign(size, y);
}

template <class V>
KN_INLINE V sinh(V x) {
  const V half = math::halfExp(x);
  const V size = abs(x) < V(1) ? math::oddSeries(x, math::FormatOf<V>::kSinh) : half - V(0.25) / half;
  return __builtin_elementwise_copysign(size, x);
}

template <class V>
KN_INLINE V cosh(V x) {
  const V half = math::halfExp(x);
  return half + V(0.25) / half;
}

namespace math {

/// log(1 + excess), where 1 + excess tends to 2 x. For a huge x, the excess may have overflowed.
template <class V>
KN_INLINE V logTowardsDouble(V excess, V x) {
  const auto isHuge = x > V(0x1p60);
  return log1p(isHuge ? x : excess) + (isHuge ? V(1 / kLog2OfE) : V(0));
}

}  // namespace math

template <class V>
KN_INLINE V arcsinh(V x) {
  const V a = abs(x), excess = fma(a, a / (V(1) + sqrt(fma(a, a, V(1)))), a);
  return __builtin_elementwise_copysign(math::logTowardsDouble(excess, a), x);
}

template <class V>
KN_INLINE V arccosh(V x) {
  const V t = x < V(1) ? V(math::kNan) : x - V(1);
  return math::logTowardsDouble(t + sqrt(fma(t, t, t + t)), x);
}

template <class V>
KN_INLINE V arctanh(V x) {
  const V a = abs(x), odds = a / (V(1) - a);
  // For a small argument, the leading term of the odds is kept exact.
  const V size = V(0.5) * log1p(V(2) * (a < V(0.5) ? fma(a, odds, a) : odds));
  return __builtin_elementwise_copysign(size, x);
}

template <class V>
KN_INLINE V pow(V x, V y) {
  if constexpr (kIsFloat<V>) {
    return math::floatPower(x, y);
  } else {
    return eachLane(integerPower<ElementOf<V>>, x, y);
  }
}

template <class V>
KN_INLINE V loweredPow(V above, V x, V y) {
  const auto divides = lowersByDividing(above, x);
  return any(!divides) ? (divides ? above / x : math::rarePower(x, y)) : above / x;
}

template <class V>
KN_INLINE V lgamma(V x) {
  return math::exceptWhere(x < V(0), special::logGamma, math::positiveLogGamma(x), x);
}

template <class V>
KN_INLINE V polygamma(V n, V x) {
  // The order is nearly always a constant, which leaves one of these.
  V result = x;
  if (any(n == V(0))) result = math::positiveDigamma(x);
  if (any(n == V(1))) result = n == V(1) ? math::positiveTrigamma(x) : result;
  return math::exceptWhere(x < V(0) || (n != V(0) && n != V(1)), special::polygamma, result, n, x);
}

namespace math {

/// A modified Bessel function over exp(|x|), given its `series` and the polynomial of its tail.
template <class V, class Table>
KN_INLINE V scaledBessel(V x, V series, const Table& tail) {
  constexpr f64 kBesselTailFrom = 8;  // As in fit_coefficients.py.
  const V far = polynomial(V(2 * kBesselTailFrom) / abs(x) - V(1), tail) / sqrt(abs(x));
  return abs(x) < V(kBesselTailFrom) ? series * exp(-abs(x)) : far;
}

}  // namespace math

// Rows of `KN_TAYLOR_TABLE` whose values have vector forms. A series of one coefficient has no derivative.

template <int kCapacity, class V>
  requires(kCapacity == 1)
KN_INLINE V i0e(V /*orders*/, V x) {
  using F = math::FormatOf<V>;
  return math::scaledBessel(x, math::polynomial(x * x, F::kI0), F::kI0Tail);
}

template <int kCapacity, class V>
  requires(kCapacity == 1)
KN_INLINE V i1e(V /*orders*/, V x) {
  using F = math::FormatOf<V>;
  return __builtin_elementwise_copysign(
      math::scaledBessel(x, x * math::polynomial(x * x, F::kI1), F::kI1Tail), x);
}

template <int kCapacity, class V>
  requires(kCapacity == 1)
KN_INLINE V betaln(V /*orders*/, V a, V b) {
  // Its terms may cancel, which f32 has no digits to spare for.
  const auto wideA = convert<f64>(a), wideB = convert<f64>(b);
  const auto result = convert<ElementOf<V>>(math::positiveLogBeta(wideA, wideB));
  const auto exact = [](f64 p, f64 q) {
    const f64 at[] = {p, q};
    return special::partial<1, 2>(KN_IN_TAYLOR_ARITHMETIC(betaln), 0, at);
  };
  return math::exceptWhere(!(a > V(0) && b > V(0) && a + b < V(math::kInfinity)), exact, result, a, b);
}

}  // namespace kn
