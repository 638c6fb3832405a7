#pragma once

#include "codegen_templates/common/special/taylor.h"

// What the incomplete gamma and beta functions share. Each works out the tail of its distribution that lies
// beyond x, away from the mean, in a form that has a logarithm however small it is. The other side follows.

namespace kn::special {

enum class Side : u8 { Lower, Upper };

/// factor * base^power * exp(rest). The factor and the base stay out of the exponential, so that derivatives
/// stay right as either goes to 0.
template <class N>
struct Product {
  N factor;
  N base;
  N power;
  N rest;
};

template <class N>
KN_INLINE Product<N> exponential(const N& exponent) {
  return {constant(exponent, 1), constant(exponent, 1), constant(exponent, 0), exponent};
}

template <class N>
KN_OUTLINED N logOf(const Product<N>& x) {
  const N powers = valueOf(x.base) == 1 ? x.rest : guardedProduct(x.power, log(x.base)) + x.rest;
  return valueOf(x.factor) == 1 ? powers : log(x.factor) + powers;
}

template <class N>
KN_OUTLINED N multiplied(const Product<N>& x) {
  // Beside a larger exponential, the power could underflow although the product does not.
  constexpr f64 kMostRest = 20;
  if (valueOf(x.base) == 1) return x.factor * exp(x.rest);
  if (valueOf(x.rest) > kMostRest && valueOf(x.base) > 0) return exp(logOf(x));
  return guardedProduct(pow(x.base, x.power), x.factor * exp(x.rest));
}

/// The probability on one side of x.
template <class N>
struct Tail {
  Side side;
  Product<N> mass;
};

template <class N>
KN_INLINE Tail<N> emptyTail(const N& like, Side side) {
  return {side, exponential(constant(like, -__builtin_inf()))};
}

template <class N>
KN_INLINE Tail<N> undefinedTail(const N& like) {
  return {Side::Lower, exponential(undefined(like))};
}

template <class N>
KN_OUTLINED N probability(const Tail<N>& tail, Side side) {
  const N mass = multiplied(tail.mass);
  if (side == tail.side) return mass;
  return valueOf(mass) > 0.5 ? 0 - expm1(logOf(tail.mass)) : 1 - mass;
}

template <class N>
KN_OUTLINED N logProbability(const Tail<N>& tail, Side side) {
  if (side == tail.side) return logOf(tail.mass);
  const N mass = multiplied(tail.mass);
  return valueOf(mass) > 0.5 ? log(0 - expm1(logOf(tail.mass))) : log1p(0 - mass);
}

/// Whether the logarithm of 1 + shift / count nearly cancels that quotient.
template <class N>
KN_INLINE bool isNear(const N& count, const N& shift) {
  return __builtin_fabs(valueOf(shift)) <= 0.5 * valueOf(count);
}

/// count (log1p(t) - t) with t = shift / count, where they are near.
template <class N>
KN_OUTLINED N logOfNearShare(const N& count, const N& shift) {
  const N t = shift / count;
  const f64 at = valueOf(t), s = at / (2 + at);
  f64 series = 0, power = 1;  // Of atanh(s), as log1p(t) = 2 atanh(s).
  for (int k = 3; power > 0x1p-53; k += 2, power *= s * s) series += power * (2.0 / k);
  return count * compose((1 / (1 + at)) * t, [&](int k) {
           return k == 0 ? s * (s * s * series - at) : k == 1 ? -at : (k % 2 == 0 ? -1.0 : 1.0) / k;
         });
}

/// log(a / b), even if the quotient underflows.
template <class N>
KN_OUTLINED N logOfQuotient(const N& a, const N& b) {
  const f64 quotient = valueOf(a) / valueOf(b);
  if (quotient < 0x1p-1000) return log(a) - log(b);
  return logWithValue(a, __builtin_log(quotient)) - logWithValue(b, 0);
}

/// Near the mean a continued fraction takes longer as the parameters grow. From this size on, it is used only
/// beyond a few standard deviations.
constexpr f64 kLargeParameter = 1000;
constexpr f64 kCentralDeviations = 4;

/// The positive nodes of Gauss and Legendre's rule of 16 points on [-1, 1], and their weights.
constexpr f64 kLegendreRule[8][2] = {
    {0.09501250983763744, 0.1894506104550685},  {0.2816035507792589, 0.18260341504492358},
    {0.45801677765722737, 0.16915651939500254}, {0.6178762444026438, 0.14959598881657674},
    {0.755404408355003, 0.12462897125553388},   {0.8656312023878318, 0.09515851168249279},
    {0.9445750230732326, 0.062253523938647894}, {0.9894009349916499, 0.027152459411754096}};

/// The mass beyond a point of either distribution, which lies at `distance` from the mean. A point has:
/// - `kernelAt`, the density times `measureAt`, by that distance;
/// - `exponentAt`, for large parameters the part of the kernel's logarithm that changes with the distance;
/// - `fractionAt`, the kernel over the mass;
/// - `outwards`, a point further from the mean;
/// - `centralWidth`, how far from the mean the fraction is too slow. The density is integrated up to there.
template <class N, template <class> class Point>
KN_OUTLINED Product<N> massBeyond(const Point<N>& point) {
  const f64 width = __builtin_fmax(centralWidth(point) - __builtin_fabs(valueOf(point.distance)), 0.0);
  const Point<N> far = width > 0 ? outwards(point, width) : point;
  const Product<N> mass = kernelAt(far);
  const N fraction = fractionAt(far);
  if (width == 0) return {mass.factor, mass.base, mass.power, mass.rest - log(fraction)};
  const N exponent = exponentAt(far);
  N total = 1 / fraction;  // In units of the kernel at the far point.
  for (int i = 0; i < 16; ++i) {
    const auto [node, weight] = kLegendreRule[i / 2];
    const Point<N> inner = outwards(point, 0.5 * width * (i % 2 == 0 ? 1 + node : 1 - node));
    total = total + 0.5 * width * weight / measureAt(inner) * exp(exponentAt(inner) - exponent);
  }
  return exponential(mass.rest + log(total));
}

/// Where a parameter is below 1, a power series serves until x, on its scale, reaches this.
constexpr f64 kSeriesReach = 1.5;

/// log(1 + a (t(1) / (a + 1) + t(2) / (a + 2) + …)), where t(k) = t(k - 1) `growth(k)` / k.
template <class N, class F>
KN_INLINE N logOfSeries(const N& a, F growth) {
  N sum = constant(a, 0), power = constant(a, 1);
  for (int k = 1; k <= kMaxTerms; ++k) {
    power = power * ((1.0 / k) * growth(k));
    const N term = power / (a + k);
    sum = sum + term;
    if (isNegligible(term, sum)) break;
  }
  return log1p(a * sum);
}

}  // namespace kn::special
