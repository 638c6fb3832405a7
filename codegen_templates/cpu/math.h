#pragma once

#include "codegen_templates/common/function_table.h"
#include "codegen_templates/common/special/operations.h"
#include "codegen_templates/cpu/math_kernels.h"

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
  // 2^n itself is out of range at both ends, so it is applied in two halves.
  const auto half = e.exponent >> 1U;
  const V scale = math::powerOfTwo<V>(half);
  // Some processors are slow to underflow, and masked scores do little else.
  const V rest = x > V(F::kExpUnderflow) ? math::powerOfTwo<V>(e.exponent - half) : V(0);
  return fma(e.excess, scale, scale) * rest;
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
  const V scale = math::powerOfTwo<V>(2 * math::FormatOf<V>::kBias - parts.biasedExponent);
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

namespace math {

/// For f32, whose result survives the errors of an f64 logarithm.
template <class V>
KN_INLINE V widenedPower(V x, V y) {
  const V magnitude = convert<f32>(exp(convert<f64>(y) * log(convert<f64>(abs(x)))));
  const auto isWhole = floor(y) == y;
  const auto isOdd = isWhole && floor(y * V(0.5)) * V(2) != y;
  const V real = isOdd ? __builtin_elementwise_copysign(magnitude, x) : magnitude;
  const V result = x < V(0) && x > V(-kInfinity) && !isWhole ? V(kNan) : real;
  return y == V(0) || x == V(1) || (x == V(-1) && abs(y) == V(kInfinity)) ? V(1) : result;
}

}  // namespace math

template <class V>
KN_INLINE V pow(V x, V y) {
  if constexpr (!kIsFloat<V>) {
    return eachLane(integerPower<ElementOf<V>>, x, y);
  } else if constexpr (sizeof(ElementOf<V>) == 4) {
    return math::widenedPower(x, y);
  } else {
    return eachLane([](f64 a, f64 b) { return __builtin_pow(a, b); }, x, y);
  }
}

// The rest go lane by lane, in f64.

#define KN_BY_SHARED(name, function)
#define KN_BY_VECTOR(name, function)
#define KN_BY_LANE(name, function)                                     \
  template <class V>                                                   \
  KN_INLINE V name(V x) {                                              \
    return eachLane([](f64 a) { return __builtin_##function(a); }, x); \
  }
#define KN_FROM_TABLE(op, name, function, cost, form) KN_BY_##form(name, function)

KN_FUNCTION_TABLE(KN_FROM_TABLE)

#undef KN_FROM_TABLE
#undef KN_BY_LANE
#undef KN_BY_VECTOR
#undef KN_BY_SHARED

template <class V>
KN_INLINE V arctan2(V y, V x) {
  return eachLane([](f64 a, f64 b) { return __builtin_atan2(a, b); }, y, x);
}

template <class V>
KN_INLINE V lgamma(V x) {
  return eachLane(special::logGamma, x);
}

template <class T, int N>
KN_INLINE Vec<T, N> polygamma(Vec<T, N> n, Vec<T, N> x) {
  return eachLane([](T order, T a) { return polygamma(order, a); }, n, x);
}

}  // namespace kn
