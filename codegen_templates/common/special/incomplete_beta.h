#pragma once

#include "codegen_templates/common/special/log_gamma.h"
#include "codegen_templates/common/special/tails.h"

// The regularised incomplete beta function. Its upper tail is the lower one with a and b, and x and y,
// swapped.

namespace kn::special {

template <class N>
struct BetaPoint {
  N a;
  N b;
  N x;
  N y;         // 1 - x. The lesser of the two is exact.
  N distance;  // a - (a + b) x, which is a + b times how far x lies below the mean.
};

template <class N>
KN_OUTLINED BetaPoint<N> betaPoint(const N& a, const N& b, const N& x) {
  const f64 small = __builtin_fmin(valueOf(a), valueOf(b)), large = __builtin_fmax(valueOf(a), valueOf(b));
  const f64 sum = large + small, lost = (large - sum) + small;
  const f64 distance = __builtin_fma(-sum, valueOf(x), valueOf(a)) - lost * valueOf(x);
  return {a, b, x, 1 - x, withValue(a * (1 - x) - b * x, distance)};
}

template <class N>
KN_INLINE BetaPoint<N> swapped(const BetaPoint<N>& p) {
  return {p.b, p.a, p.y, p.x, -p.distance};
}

template <class N>
KN_INLINE BetaPoint<N> outwards(const BetaPoint<N>& p, f64 width) {
  const N step = width / (p.a + p.b);
  return {p.a, p.b, p.x - step, p.y + step, p.distance + width};
}

template <class N>
KN_INLINE f64 centralWidth(const BetaPoint<N>& p) {
  const f64 a = valueOf(p.a), b = valueOf(p.b);
  return a < kLargeParameter || b < kLargeParameter ? 0 : kCentralDeviations / __builtin_sqrt(1 / a + 1 / b);
}

template <class N>
KN_INLINE N measureAt(const BetaPoint<N>& p) {
  return (p.a + p.b) * p.x * p.y;
}

/// log(x), from whichever of x and 1 - x is exact.
template <class N>
KN_INLINE N logOfPart(const N& x, const N& y) {
  return valueOf(x) <= 0.5 ? log(x) : log1p(-y);
}

/// a log(x / mean) + distance
template <class N>
KN_OUTLINED N logOfShare(const BetaPoint<N>& p) {
  if (isNear(p.a, p.distance)) return logOfNearShare(p.a, -p.distance);
  return guardedProduct(p.a, logOfQuotient(p.x, p.a / (p.a + p.b))) + p.distance;
}

template <class N>
KN_INLINE N exponentAt(const BetaPoint<N>& p) {
  return logOfShare(p) + logOfShare(swapped(p));
}

/// factor x^a exp(rest)
template <class N>
KN_INLINE Product<N> withPowerOfX(const BetaPoint<N>& p, const N& factor, const N& rest) {
  if (valueOf(p.x) <= 0.5 && valueOf(p.a) < kStirlingFrom) return {factor, p.x, p.a, rest};
  return {factor, constant(rest, 1), constant(rest, 0), rest + guardedProduct(p.a, logOfPart(p.x, p.y))};
}

/// x^a y^b / B(a, b)
template <class N>
KN_OUTLINED Product<N> kernelAt(const BetaPoint<N>& p) {
  const N &a = p.a, &b = p.b;
  if (valueOf(a) >= kStirlingFrom && valueOf(b) >= kStirlingFrom)
    return exponential(exponentAt(p) - betaRemainder(a, b));
  const N rest = b * logOfPart(p.y, p.x);
  if (valueOf(b) < 1) return withPowerOfX(p, b, rest + logGammaRatio(a, b) - logFactorial(b));
  if (valueOf(a) < 1) return withPowerOfX(p, a, rest + logGammaRatio(b, a) - logFactorial(a));
  return withPowerOfX(p, constant(a, 1), rest - logBeta(a, b));
}

/// DiDonato and Morris's fraction, whose terms do not cancel however large a and b are.
template <class N>
KN_OUTLINED N fractionAt(const BetaPoint<N>& p) {
  const N &a = p.a, &b = p.b;
  return continuedFraction(a / (a + 1) * (p.distance + 1), [&](int n) {
    const N share = p.x / (a + (2 * n - 1)), rise = n * ((b - n) * share);
    return Fraction<N>{rise * ((a + b + (n - 1)) * share) * (a + (n - 1)),
                       rise + n + (a + n) / (a + (2 * n + 1)) * (p.distance + n * p.y + (n + 1))};
  });
}

template <class N>
KN_INLINE bool suitsSeries(const BetaPoint<N>& p) {
  return valueOf(p.a) < 1 && valueOf(p.x) <= 0.5 && valueOf(p.b) * valueOf(p.x) < kSeriesReach;
}

template <class N>
KN_OUTLINED Tail<N> betaTail(const N& a, const N& b, const N& x) {
  const f64 at = valueOf(x);
  const bool isInside = valueOf(a) >= 0 && valueOf(b) >= 0 && at >= 0 && at <= 1;
  if (!isInside) return undefinedTail(a);
  const bool isAllAtZero = valueOf(a) == 0 || valueOf(b) == __builtin_inf();
  const bool isAllAtOne = valueOf(b) == 0 || valueOf(a) == __builtin_inf();
  if (isAllAtZero && isAllAtOne) return undefinedTail(a);
  if (isAllAtZero || isAllAtOne)
    return emptyTail(a, at == 0 || (isAllAtOne && at < 1) ? Side::Lower : Side::Upper);

  const BetaPoint<N> given = betaPoint(a, b, x);
  const bool isLow = suitsSeries(given) || (valueOf(given.distance) >= 0 && !suitsSeries(swapped(given)));
  const Side side = isLow ? Side::Lower : Side::Upper;
  const BetaPoint<N> p = isLow ? given : swapped(given);
  if (!suitsSeries(p)) return {side, massBeyond(p)};
  const N series = logOfSeries(p.a, [&](int k) { return (k - p.b) * p.x; });
  return {side, withPowerOfX(p, constant(a, 1), series + logGammaRatio(p.b, p.a) - logFactorial(p.a))};
}

template <class N>
KN_INLINE N betainc(const N& a, const N& b, const N& x) {
  return probability(betaTail(a, b, x), Side::Lower);
}
template <class N>
KN_INLINE N betaincc(const N& a, const N& b, const N& x) {
  return probability(betaTail(a, b, x), Side::Upper);
}
template <class N>
KN_INLINE N logBetainc(const N& a, const N& b, const N& x) {
  return logProbability(betaTail(a, b, x), Side::Lower);
}
template <class N>
KN_INLINE N logBetaincc(const N& a, const N& b, const N& x) {
  return logProbability(betaTail(a, b, x), Side::Upper);
}

}  // namespace kn::special
