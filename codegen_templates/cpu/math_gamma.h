#pragma once

#include "codegen_templates/common/special/operations.h"
#include "codegen_templates/cpu/math_kernels.h"

// The logarithm of the gamma function, its first two derivatives, and that of the beta function, for
// arguments that are not negative. Below `kTailFrom`, Γ(x + 1) = x Γ(x) moves the argument to a polynomial.

namespace kn::math {
namespace {

/// `STIRLING_FROM` in fit_coefficients.py.
constexpr f64 kTailFrom = 7.25;

/// For a small x. Unlike `round`, it is fast on every instruction set.
template <class V>
KN_INLINE V nearestWhole(V x) {
  return (x + V(kRounder<V>)) - V(kRounder<V>);
}

/// lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2, from `kTailFrom` on.
template <class V>
KN_INLINE V stirlingRemainder(V x) {
  const V inverse = V(1) / x;
  return inverse * polynomial(inverse * inverse, FormatOf<V>::kLogGammaTail);
}

template <class V>
KN_INLINE V positiveLogGamma(V x) {
  // Γ(x) is Γ(2 + t) times a product, or below 5/4 over one. A larger t would cancel more there.
  const V near = minimum(x, V(kTailFrom)), whole = nearestWhole(near + V(0.25)), t = near - whole;
  V product = whole < V(1) ? fma(near, near, near) : whole < V(2) ? near : V(1);
  KN_UNROLLED
  for (int k = 2; k < 7; ++k) product = whole > V(k) ? product * (t + V(k)) : product;

  const auto isNear = x < V(kTailFrom);
  const V logarithm = log(isNear ? product : x);
  const V small =
      fma(t, polynomial(t + V(0.25), FormatOf<V>::kLogGamma), whole < V(2) ? -logarithm : logarithm);
  const V large = fma(x - V(0.5), logarithm - V(1), stirlingRemainder(x) + V(special::kLogRootOfTwoPi - 0.5));
  return isNear ? small : large;
}

template <class V>
KN_INLINE V positiveDigamma(V x) {
  using F = FormatOf<V>;
  // The value at 1 + t and the reciprocals that lead from there to x are summed as one fraction.
  const V near = minimum(x, V(kTailFrom)), nearest = nearestWhole(near);
  const V whole = nearest > near ? nearest - V(1) : nearest, t = near - whole;
  const V fromRoot = (t - V(F::kDigammaRoot[0])) - V(F::kDigammaRoot[1]);
  const V core = fromRoot * polynomial(t - V(0.5), F::kDigamma);
  V denominator = t + V(1), numerator = whole > V(1) ? core + V(1) : core;
  const auto addReciprocal = [&](auto isWanted, V of) __attribute__((always_inline)) {
    numerator = isWanted ? fma(numerator, of, denominator) : numerator;
    denominator = isWanted ? denominator * of : denominator;
  };
  addReciprocal(whole < V(1) || whole > V(2), whole < V(1) ? -x : t + V(2));
  KN_UNROLLED
  for (int k = 3; k < 7; ++k) addReciprocal(whole > V(k), t + V(k));

  const auto isNear = x < V(kTailFrom);
  const V quotient = (isNear ? numerator : V(1)) / (isNear ? denominator : x);
  const V tail = fma(quotient, polynomial(quotient * quotient, F::kDigammaTail), V(-0.5));
  return isNear ? quotient : fma(quotient, tail, log(x));
}

template <class V>
KN_INLINE V positiveTrigamma(V x) {
  // Nothing cancels, so every x moves up by 8. With q = 1 / (a (a + 1)), 1 / a² + 1 / (a + 1)² = q (q + 2).
  const V inverse = V(1) / (x + V(8)), square = inverse * inverse;
  V sum = fma(square, fma(inverse, polynomial(square, FormatOf<V>::kTrigammaTail), V(0.5)), inverse);
  KN_UNROLLED
  for (int k = 6; k >= 0; k -= 2) {
    const V a = x + V(k), q = V(1) / fma(a, a, a);
    sum = fma(q, q + V(2), sum);
  }
  return x == V(kInfinity) ? V(0) : sum;
}

/// For arguments whose sum is finite. Stirling's series is subtracted term by term, so that large logarithms
/// do not cancel.
template <class V>
[[gnu::noinline]] static V positiveLogBeta(V a, V b) {
  const V small = minimum(a, b), large = maximum(a, b), sum = a + b;
  const auto logGamma = outOfLine<positiveLogGamma<V>, V>;
  const V first = logGamma(small);
  V result = first;
  if (any(large < V(kTailFrom))) result = first + (logGamma(large) - logGamma(sum));
  if (!any(large >= V(kTailFrom))) return result;

  const V rise = fma(large - V(0.5), log1p(small / large), stirlingRemainder(sum) - stirlingRemainder(large));
  const auto isNear = small < V(kTailFrom);
  const V logarithm = log(isNear ? sum : small);
  const V mixed = fma(-small, logarithm, small - rise) + first;
  const V moderate = fma(V(-0.5), logarithm, V(special::kLogRootOfTwoPi) + stirlingRemainder(small));
  const V far = fma(-small, log1p(large / small), moderate - rise);
  return large < V(kTailFrom) ? result : isNear ? mixed : far;
}

}  // namespace
}  // namespace kn::math
