#pragma once

#include "codegen_templates/common/special/log_gamma.h"
#include "codegen_templates/common/special/tails.h"

// The regularised incomplete gamma functions.

namespace kn::special {

template <class N>
struct GammaPoint {
  N a;
  N x;
  N distance;  // x - a, which stays exact where x cannot.
  Side side;
};

template <class N>
KN_INLINE GammaPoint<N> gammaPoint(const N& a, const N& x) {
  const bool isLow = valueOf(x) < valueOf(a) || valueOf(x) < kSeriesReach;
  return {a, x, x - a, isLow ? Side::Lower : Side::Upper};
}

template <class N>
KN_INLINE GammaPoint<N> outwards(const GammaPoint<N>& p, f64 width) {
  const f64 step = p.side == Side::Lower ? -width : width;
  return {p.a, p.x + step, p.distance + step, p.side};
}

template <class N>
KN_INLINE f64 centralWidth(const GammaPoint<N>& p) {
  return valueOf(p.a) < kLargeParameter ? 0 : kCentralDeviations * __builtin_sqrt(valueOf(p.a));
}

template <class N>
KN_INLINE N measureAt(const GammaPoint<N>& p) {
  return p.x;
}

/// a log(x / a) - distance
template <class N>
KN_OUTLINED N exponentAt(const GammaPoint<N>& p) {
  if (isNear(p.a, p.distance)) return logOfNearShare(p.a, p.distance);
  return guardedProduct(p.a, logOfQuotient(p.x, p.a)) - p.distance;
}

/// x^a exp(-x) / gamma(a)
template <class N>
KN_OUTLINED Product<N> kernelAt(const GammaPoint<N>& p) {
  const N &a = p.a, &x = p.x;
  if (valueOf(a) >= kStirlingFrom)
    return exponential(exponentAt(p) + (0.5 * log(a) - kLogRootOfTwoPi - stirlingRemainder(a)));
  const bool isSlight = valueOf(a) < 1;
  Product<N> kernel = exponential(-x - (isSlight ? logFactorial(a) : lgamma(a)));
  if (isSlight) kernel.factor = a;
  if (valueOf(x) < 1) return {kernel.factor, x, a, kernel.rest};
  kernel.rest = kernel.rest + a * log(x);
  return kernel;
}

/// Above the mean this is Legendre's fraction, and below it the limit of the beta distribution's.
template <class N>
KN_OUTLINED N fractionAt(const GammaPoint<N>& p) {
  const N &a = p.a, &x = p.x, &distance = p.distance;
  if (p.side == Side::Upper) {
    return continuedFraction(distance + 1,
                             [&](int n) { return Fraction<N>{n * (a - n), distance + (2 * n + 1)}; });
  }
  return continuedFraction(a / (a + 1) * (1 - distance), [&](int n) {
    const N share = x / (a + (2 * n - 1));
    return Fraction<N>{n * share * share * (a + (n - 1)),
                       n * (share + 1) + (a + n) / (a + (2 * n + 1)) * (2 * n + 1 - distance)};
  });
}

template <class N>
KN_OUTLINED Tail<N> gammaTail(const N& a, const N& x) {
  const f64 shape = valueOf(a), at = valueOf(x);
  const bool isInside = shape >= 0 && at >= 0, isEndless = shape == __builtin_inf();
  if (!isInside || (shape == at && (shape == 0 || isEndless))) return undefinedTail(a);
  if (isEndless) return emptyTail(a, Side::Lower);
  if (at == __builtin_inf()) return emptyTail(a, Side::Upper);
  if (shape < 1 && at < kSeriesReach) {
    Product<N> mass = exponential(logOfSeries(a, [&](int) { return -x; }) - logFactorial(a));
    if (at < 1) return {Side::Lower, {mass.factor, x, a, mass.rest}};
    return {Side::Lower, exponential(mass.rest + a * log(x))};
  }
  const GammaPoint<N> point = gammaPoint(a, x);
  return {point.side, massBeyond(point)};
}

template <class N>
KN_INLINE N gammainc(const N& a, const N& x) {
  return probability(gammaTail(a, x), Side::Lower);
}
template <class N>
KN_INLINE N gammaincc(const N& a, const N& x) {
  return probability(gammaTail(a, x), Side::Upper);
}
template <class N>
KN_INLINE N logGammainc(const N& a, const N& x) {
  return logProbability(gammaTail(a, x), Side::Lower);
}
template <class N>
KN_INLINE N logGammaincc(const N& a, const N& x) {
  return logProbability(gammaTail(a, x), Side::Upper);
}

/// Below this log(x), gammainc(a, x) rounds to x^a / a!.
constexpr f64 kLogOfNegligible = -40;

/// log(gammainc(a, x) / gammaincc(a, x)), from log(x), since x itself may underflow.
template <class N>
KN_OUTLINED N gammaLogOdds(const N& a, const N& logX) {
  const Tail<N> tail = valueOf(logX) < kLogOfNegligible && valueOf(a) >= 0
                           ? Tail<N>{Side::Lower, exponential(a * logX - logFactorial(a))}
                           : gammaTail(a, exp(logX));
  return logProbability(tail, Side::Lower) - logProbability(tail, Side::Upper);
}

}  // namespace kn::special
