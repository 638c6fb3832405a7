#pragma once

#include "codegen_templates/common/special.h"
#include "codegen_templates/common/special/taylor.h"

// Logarithms of the gamma function and of its ratios, arranged so that large terms do not cancel.

namespace kn::special {

#ifdef __CUDACC_RTC__
KN_INLINE f64 logGamma(f64 x) { return ::lgamma(x); }
#else
f64 logGammaWithSign(f64 x, int* sign) asm("lgamma_r");  // The plain lgamma writes the sign to a global.

KN_INLINE f64 logGamma(f64 x) {
  int sign = 0;
  return logGammaWithSign(x, &sign);
}
#endif

/// From here on, eight terms of Stirling's series reach the last place.
constexpr f64 kStirlingFrom = 10;

template <class N>
KN_OUTLINED N lgamma(const N& x) {
  const f64 at = valueOf(x);
  return compose(x, [&](int k) { return k == 0 ? logGamma(at) : polygamma(k - 1.0, at) / factorial(k); });
}

/// That of x^-(2k + 1) in Stirling's series.
KN_INLINE f64 stirlingCoefficient(int k) { return kBernoulli[k] / ((2 * k + 1) * (2 * k + 2)); }

/// lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2
template <class N>
KN_OUTLINED N stirlingRemainder(const N& x) {
  const N inverse = 1 / x, square = inverse * inverse;
  N sum = constant(x, 0);
  for (int k = 7; k >= 0; --k) sum = sum * square + stirlingCoefficient(k);
  return sum * inverse;
}

/// stirlingRemainder(x + step) - stirlingRemainder(x), by divided differences.
template <class N>
KN_OUTLINED N stirlingRise(const N& x, const N& step) {
  const N u = 1 / x, v = 1 / (x + step);
  N sum = constant(x, 0), slope = sum;
  for (int k = 7; k >= 0; --k) {
    slope = slope * v * v + sum;
    sum = sum * u * u + stirlingCoefficient(k);
  }
  return -(step * v * u) * (sum + slope * v * (u + v));
}

/// lgamma(x + step) - lgamma(x), with its relative accuracy for a small step. For a step below
/// `kStirlingFrom`.
template <class N>
KN_OUTLINED N logRising(N x, const N& step) {
  N excess = constant(x, 0);  // Of the product of 1 + step / x over 1, as x moves up to Stirling's range.
  for (; valueOf(x) < kStirlingFrom; x = x + 1) excess = excess + step / x * (excess + 1);
  return (x - 0.5) * log1p(step / x) - step + step * log(x + step) + stirlingRise(x, step) - log1p(excess);
}

/// Below this, lgamma(x + step) has lost too many of the step's digits.
constexpr f64 kSmallStep = 0.125;

/// lgamma(1 + x), for x >= 0.
template <class N>
KN_OUTLINED N logFactorial(const N& x) {
  return valueOf(x) < kSmallStep ? logRising(constant(x, 1), x) : lgamma(x + 1);
}

/// lgamma(x + step) - lgamma(x), for x > 0 and a step from 0 to `kStirlingFrom`.
template <class N>
KN_OUTLINED N logGammaRatio(const N& x, const N& step) {
  const bool cancels = valueOf(x) >= kStirlingFrom || valueOf(step) < kSmallStep;
  return cancels ? logRising(x, step) : lgamma(x + step) - lgamma(x);
}

/// log(2 pi) / 2
constexpr f64 kLogRootOfTwoPi = 0.9189385332046728;

/// The terms of betaln(a, b) that stay moderate as both grow.
template <class N>
KN_OUTLINED N betaRemainder(const N& a, const N& b) {
  const N remainders = stirlingRemainder(a) + stirlingRemainder(b) - stirlingRemainder(a + b);
  return 0.5 * log(1 / a + 1 / b) + kLogRootOfTwoPi + remainders;
}

/// For finite arguments above 0.
template <class N>
KN_OUTLINED N logBeta(const N& a, const N& b) {
  const N& small = valueOf(a) < valueOf(b) ? a : b;
  const N& large = valueOf(a) < valueOf(b) ? b : a;
  if (valueOf(small) < kStirlingFrom) return lgamma(small) - logGammaRatio(large, small);
  return betaRemainder(a, b) - a * log1p(b / a) - b * log1p(a / b);
}

KN_INLINE bool isPole(f64 x) { return x <= 0 && x == __builtin_floor(x); }

/// log |B(a, b)|
template <class N>
KN_OUTLINED N betaln(const N& a, const N& b) {
  const N& low = valueOf(a) < valueOf(b) ? a : b;
  const N& high = valueOf(a) < valueOf(b) ? b : a;
  const f64 least = valueOf(low), most = valueOf(high);
  if (most == __builtin_inf()) {
    if (least == most) return undefined(a);
    return constant(a, least > 0 ? -most : most);
  }
  if (least > 0) return logBeta(a, b);
  if (isPole(least) || isPole(most)) {
    // A pole of the denominator can cancel it, but only along whole numbers, so there is no derivative.
    const bool cancels = most > 0 && isPole(-most) && isPole(least + most) && least > -__builtin_inf();
    return withValue(undefined(a), cancels ? valueOf(logBeta(1 - low - high, high)) : __builtin_inf());
  }
  if (least + most >= kStirlingFrom) return lgamma(low) + logRising(low + high, -low);
  return lgamma(a) + lgamma(b) - lgamma(a + b);
}

}  // namespace kn::special
