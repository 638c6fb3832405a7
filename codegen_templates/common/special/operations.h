#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/common/function_table.h"
#include "codegen_templates/common/logarithm.h"
#include "codegen_templates/common/special/scalars.h"

// The IR's special functions and draws, for both targets. docs/math.md gives their error bounds.

namespace kn {

// Each target's math.h defines these.
template <class V>
KN_INLINE V exp(V x);
template <class V>
KN_INLINE V expm1(V x);
template <class V>
KN_INLINE V log(V x);
template <class V>
KN_INLINE V log1p(V x);
template <class V>
KN_INLINE V erf(V x);
/// For x >= 0.
template <class V>
KN_INLINE V positiveErfcx(V x);

namespace math {

constexpr f64 kRootOfPi = 1.772453850905516;
constexpr f64 kNormalPeak = 0.3989422804014327;  // 1 / sqrt(2 pi)

template <class V>
constexpr bool kIsSingle = sizeof(ElementOf<V>) == 4;

/// exp(scale x²), for a power of two as the scale. The exponential would magnify the square's rounding
/// error, so that is put back.
template <class V>
KN_INLINE V expOfSquare(V x, f64 scale) {
  const V a = minimum(abs(x), V(64)), square = a * a;
  const V spread = a * V(kIsSingle<V> ? 0x1p12 + 1 : 0x1p27 + 1), upper = spread - (spread - a);
  const V lost = kHasFma ? fma(a, a, -square) : (a - upper) * (a + upper) + (upper * upper - square);
  return exp(square * V(scale)) * fma(lost, V(scale), V(1));
}

/// ndtr(-|x|) = scaled * decay. A function and its slope in one kernel share this work.
template <class V>
struct NormalTail {
  V scaled;
  V decay;
};

template <class V>
KN_INLINE NormalTail<V> normalTail(V x) {
  return {V(0.5) * positiveErfcx(abs(x) * V(kSqrtHalf)), expOfSquare(x, -0.5)};
}

/// The y >= 0 with erf(y) = x and erfc(y) = complement. The lesser of the two is exact.
template <class V>
KN_INLINE V inverseErf(V x, V complement) {
  // Winitzki's estimate has two or three digits, and each of Halley's steps on log(erfc(y)) triples them.
  const V target = log(complement), w = -log(complement * (V(1) + x));
  const V h = V(4.33) - V(0.5) * w;
  V y = x < V(0.05) ? x * V(kRootOfPi / 2) : sqrt(sqrt(fma(h, h, w * V(1 / 0.147))) - h);
  for (int step = 0; step < (kIsSingle<V> ? 1 : 2); ++step) {
    const V scaled = positiveErfcx(y), excess = (x - erf(y)) / complement;
    const V gap = x < V(0.6) ? fma(V(-0.5) * excess, excess, excess) : fma(-y, y, -target) + log(scaled);
    const V run = scaled * V(kRootOfPi / 2);
    y = fma(gap, run / fma(gap, V(0.5) - y * run, V(1)), y);
  }
  return complement == V(0) ? V(__builtin_inf()) : y;
}

}  // namespace math

template <class V>
KN_INLINE V hypot(V x, V y) {
  constexpr f64 kFar = math::kIsSingle<V> ? 0x1p50 : 0x1p400, kShift = math::kIsSingle<V> ? 0x1p90 : 0x1p600;
  const V longer = maximum(abs(x), abs(y)), shorter = minimum(abs(x), abs(y));
  const V scale = longer > V(kFar) ? V(1 / kShift) : longer < V(1 / kFar) ? V(kShift) : V(1);
  const V a = longer * scale, b = shorter * scale, infinity = V(__builtin_inf());
  return abs(x) == infinity || abs(y) == infinity ? infinity : sqrt(fma(a, a, b * b)) / scale;
}

template <class V>
KN_INLINE V logit(V p) {
  // Each difference is exact where it is small. The scale keeps the odds against a subnormal p in range.
  const V lesser = minimum(p, V(1) - p);
  const auto isTiny = lesser < V(0x1p-120);
  const V size = log1p(abs(p + p - V(1)) / (isTiny ? abs(lesser) * V(0x1p54) : lesser));
  const V whole = lesser < V(0) ? V(__builtin_nan("")) : isTiny ? size + V(54 / math::kLog2OfE) : size;
  return p < V(0.5) ? -whole : whole;
}

template <class V>
KN_INLINE V log1mexp(V x) {
  return x > V(-1 / math::kLog2OfE) ? log(-expm1(x)) : log1p(-exp(x));
}

template <class V>
KN_INLINE V erfcx(V x) {
  const V right = positiveErfcx(abs(x));
  return x < V(0) ? V(2) * math::expOfSquare(x, 1) - right : right;
}

template <class V>
KN_INLINE V ndtr(V x) {
  const auto tail = math::normalTail(x);
  return x < V(0) ? tail.scaled * tail.decay : fma(-tail.scaled, tail.decay, V(1));
}

template <class V>
KN_INLINE V logNdtr(V x) {
  // One logarithm serves both sides. On the right, what the difference has rounded away is added back.
  const auto tail = math::normalTail(x);
  const V beyond = tail.scaled * tail.decay, below = V(1) - beyond;
  const V drop = x < V(0) ? V(0.5) * x * x : (beyond - (V(1) - below)) / below;
  return -(drop - log(x < V(0) ? tail.scaled : below));
}

template <class V>
KN_INLINE V logNdtrSlope(V x) {
  const auto tail = math::normalTail(x);
  const V density = V(math::kNormalPeak) * (x < V(0) ? V(1) : tail.decay);
  const V ratio = density / (x < V(0) ? tail.scaled : V(1) - tail.scaled * tail.decay);
  return x < V(-0x1p60) ? -x : ratio;  // There the divisor can be subnormal.
}

template <class V>
KN_INLINE V erfinv(V x) {
  return __builtin_elementwise_copysign(math::inverseErf(abs(x), V(1) - abs(x)), x);
}

template <class V>
KN_INLINE V ndtri(V p) {
  const V centred = p + p - V(1);
  const V size = math::inverseErf(abs(centred), V(2) * minimum(p, V(1) - p));
  return __builtin_elementwise_copysign(size * V(2 * math::kSqrtHalf), centred);
}

// The rest go lane by lane, in f64. The compiler gives the capacity of a series where it knows the orders.

#define KN_BY_TAYLOR(op, function, arity, cost)                                               \
  template <int kCapacity = special::kMaxCoefficients, class V, class... Rest>                \
  KN_INLINE V function(V orders, Rest... arguments) {                                         \
    const auto inLane = [](f64 code, auto... elements) {                                      \
      const f64 at[] = {elements...};                                                         \
      return special::partial<kCapacity, arity>(KN_IN_TAYLOR_ARITHMETIC(function), code, at); \
    };                                                                                        \
    return eachLane(inLane, orders, arguments...);                                            \
  }
KN_TAYLOR_TABLE(KN_BY_TAYLOR)
#undef KN_BY_TAYLOR

template <class V>
KN_INLINE V gammaLogQuantile(V a, V z) {
  return eachLane([](auto... x) { return special::gammaLogQuantile(x...); }, a, z);
}

template <class V>
KN_INLINE V drawPoisson(V rate, V uniform) {
  return eachLane([](auto... x) { return special::drawPoisson(x...); }, rate, uniform);
}

template <class V>
KN_INLINE V drawBelow(V span, V bits) {
  return eachLane(special::drawBelow, span, bits);
}

}  // namespace kn
