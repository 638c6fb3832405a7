#pragma once

#include "codegen_templates/cpu/math_kernels.h"

// x ** y for floats. The exponential magnifies the error of y log(x), so that is held in two parts.

namespace kn::math {
namespace {

/// The sum of a number and a much smaller one.
template <class V>
struct Pair {
  V high;
  V low;
};

/// Exact, unless `a` is neither zero nor the larger in magnitude.
template <class V>
KN_INLINE Pair<V> longSum(V a, V b) {
  const V sum = a + b;
  return {sum, (a - sum) + b};
}

template <class V>
KN_INLINE Pair<V> longProduct(V a, V b) {
  const V product = a * b;
  if constexpr (kHasFma) {
    return {product, fma(a, b, -product)};
  } else {
    constexpr unsigned kDropped = FormatOf<V>::kFractionBits / 2 + 1;
    const auto upper = [](V x) { return __builtin_bit_cast(V, bitsOf(x) >> kDropped << kDropped); };
    const V aLower = a - upper(a), bLower = b - upper(b);
    return {product,
            (upper(a) * upper(b) - product + upper(a) * bLower + aLower * upper(b)) + aLower * bLower};
  }
}

/// log(x), with ten or more extra bits. With x = 2^n m and u = 2 (m - 1) / (m + 1), the series of log(m)
/// starts u + u³ / 12, and only those two terms need both parts.
template <class V>
KN_INLINE Pair<V> longLog(V x) {
  using F = FormatOf<V>;
  const Logarithm<V> parts = splitAnyLog(x);
  const V f = parts.mantissa - V(1);
  const Pair<V> mean = longSum(V(1), V(0.5) * f);
  const V inverse = V(1) / mean.high, u = f * inverse;
  const Pair<V> back = longProduct(u, mean.high);
  const V uLow = fma(-u, mean.low, (f - back.high) - back.low) * inverse;

  const Pair<V> square = longProduct(u, u), cube = longProduct(square.high, u);
  const Pair<V> cubic = longProduct(cube.high, V(F::kTwelfth[0]));
  const V z = square.high, slope = fma(fma(z, V(1.0 / 16), V(0.25)), z, V(1));
  const V cubicLow =
      fma(fma(square.low, u, cube.low), V(F::kTwelfth[0]), fma(cube.high, V(F::kTwelfth[1]), cubic.low));

  const Pair<V> linear = longSum(parts.n * V(F::kLn2[0]), u), sum = longSum(linear.high, cubic.high);
  const V lost = fma(uLow, slope, fma(parts.n, V(F::kLn2[1]), linear.low)) + (cubicLow + sum.low);
  const Pair<V> whole = longSum(sum.high, fma(cube.high * z, polynomial(z, F::kLongLog), lost));
  return {withLogEdges(x, whole.high), whole.low};
}

/// exp(x), with so little error before the last rounding that a power which fits the format is exact.
template <class V>
KN_INLINE V expOfPair(Pair<V> x) {
  using F = FormatOf<V>;
  const V high = clamp(x.high, F::kExpUnderflow, F::kExpOverflow);
  const Doublings<V> doublings = doublingsIn(high, 2 * F::kBias);
  const V rHigh = fma(doublings.n, V(-F::kLn2[0]), high);
  const V rLow = fma(doublings.n, V(-F::kLn2[1]), abs(x.high) < V(-F::kExpUnderflow) ? x.low : V(0));
  const V r = rHigh + rLow;
  const Pair<V> linear = longSum(V(1), rHigh);
  return doubled(linear.high, fma(r * r, polynomial(r, F::kExp), linear.low + rLow), doublings, x.high);
}

/// Whether each element is a whole number or infinite, with no instruction for rounding.
template <class V>
KN_INLINE auto isWhole(V x) {
  const V least = V(static_cast<ElementOf<V>>(u64{1} << FormatOf<V>::kFractionBits));
  return abs(x) >= least || (abs(x) + least) - least == abs(x);
}

/// x ** y for any x and y, given |x| ** y where x is not 1 and y is not 0.
template <class V>
[[gnu::noinline]] static V withPowerEdges(V magnitude, V x, V y) {
  const V size = y == V(0) || abs(x) == V(1) ? V(1) : magnitude;
  const V real = isWhole(y) && !isWhole(y * V(0.5)) ? __builtin_elementwise_copysign(size, x) : size;
  return x < V(0) && x > V(-kInfinity) && !isWhole(y) ? V(kNan) : real;
}

template <class V>
KN_INLINE V floatPower(V x, V y) {
  const Pair<V> logarithm = longLog(abs(x)), product = longProduct(y, logarithm.high);
  const V magnitude = expOfPair(Pair<V>{product.high, fma(y, logarithm.low, product.low)});
  // Zero times infinity has made a NaN at each edge that does not have a negative base.
  return any(hasSignBit(x) || isNan(product.high)) ? withPowerEdges(magnitude, x, y) : magnitude;
}

template <class V>
[[gnu::noinline]] static V rarePower(V x, V y) {
  return floatPower(x, y);
}

}  // namespace
}  // namespace kn::math
