#pragma once

#include "codegen_templates/common/special.h"
#include "codegen_templates/common/special/taylor.h"

// The modified Bessel functions of the orders 0 and 1, times exp(-|x|).

namespace kn::special {

/// From here on, the asymptotic series reaches the last place before it diverges.
constexpr f64 kBesselTail = 20;

/// For x >= 0.
template <class N>
KN_OUTLINED N scaledBessel(int order, const N& x) {
  if (valueOf(x) == __builtin_inf()) return constant(x, 0);
  const bool isTail = valueOf(x) >= kBesselTail;
  const N step = isTail ? 0.125 / x : 0.25 * x * x;
  const int terms = isTail ? 2 * static_cast<int>(kBesselTail) : kMaxTerms;
  N sum = constant(x, 1), term = sum;
  for (int k = 1; k <= terms; ++k) {
    const f64 odd = 2 * k - 1;
    term = term * ((isTail ? (odd * odd - 4 * order) / k : 1.0 / (k * (k + order))) * step);
    sum = sum + term;
    if (isNegligible(term, sum)) break;
  }
  if (isTail) return (1 / __builtin_sqrt(2 * kPi)) * pow(x, -0.5) * sum;
  return exp(-x) * (order == 0 ? sum : 0.5 * x * sum);
}

/// At 0, where |x| has its kink, a derivative is the mean of those from both sides.
template <class N>
KN_OUTLINED N signedBessel(int order, const N& x) {
  if (valueOf(x) > 0) return scaledBessel(order, x);
  const N left = (order == 0 ? 1.0 : -1.0) * scaledBessel(order, -x);
  return valueOf(x) < 0 ? left : 0.5 * (left + scaledBessel(order, x));
}

template <class N>
KN_INLINE N i0e(const N& x) {
  return signedBessel(0, x);
}
template <class N>
KN_INLINE N i1e(const N& x) {
  return signedBessel(1, x);
}

}  // namespace kn::special
