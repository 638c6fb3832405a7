#pragma once

#include "codegen_templates/common/special.h"
#include "codegen_templates/common/special/taylor.h"

namespace kn::special {

/// The mean of Z - z, for a standard normal Z that exceeds z: the hazard rate at z, less z. The derivatives
/// of erfcx and log_ndtr follow from this, and would cancel in a tail without it.
template <class N>
KN_OUTLINED N normalExcess(const N& z) {
  const f64 at = valueOf(z);
  if (at == __builtin_inf()) return constant(z, 0);
  // Laplace's fraction is slow near 0. The subtraction below loses more digits with each derivative.
  if (at >= (degreeOf(z) == 0 ? 3 : 1.5))
    return 1 / continuedFraction(z, [&](int n) { return Fraction<N>{constant(z, n + 1), z}; });

  // The coefficients of the hazard h, from h' = h (h - z).
  const f64 w = at / __builtin_sqrt(2.0);
  f64 hazard[kMaxOrder + 1] = {__builtin_sqrt(2 / kPi) * __builtin_exp(-w * w) / __builtin_erfc(w)};
  const auto excess = [&](int k) { return hazard[k] - (k == 0 ? at : k == 1 ? 1 : 0); };
  for (int k = 1; k <= degreeOf(z) && hazard[0] > 0; ++k)
    for (int i = 0; i < k; ++i) hazard[k] += hazard[i] * excess(k - 1 - i) / k;
  return compose(z, excess);
}

}  // namespace kn::special
