#pragma once

#include "codegen_templates/common/elementwise.h"

// Logarithms to base 2 and 10, for both targets. They are whole at each power of the base, which neither
// CUDA's own are, nor log(x) over a constant.

namespace kn {

namespace math {

constexpr f64 kSqrtHalf = 0.7071067811865476;
constexpr f64 kLog2OfE = 1.4426950408889634;
constexpr f64 kLog10OfE = 0.4342944819032518;
// The upper part is short, so that its product with an exponent is exact.
constexpr f64 kLog10Of2Upper = 0x1.3441p-2;
constexpr f64 kLog10Of2Lower = 0x1.a84fbcff7989p-21;

/// log(x) = n log(2) + rest, with the nearest whole n. An infinity or a NaN is in `rest`.
template <class V>
struct LogTerms {
  V n;
  V rest;
};

/// Each target's math.h defines this.
template <class V>
KN_INLINE LogTerms<V> logTerms(V x);

}  // namespace math

template <class V>
KN_INLINE V log2(V x) {
  const auto terms = math::logTerms(x);
  return fma(terms.rest, V(math::kLog2OfE), terms.n);
}

template <class V>
KN_INLINE V log10(V x) {
  const auto terms = math::logTerms(x);
  const V lower = fma(terms.rest, V(math::kLog10OfE), terms.n * V(math::kLog10Of2Lower));
  return fma(terms.n, V(math::kLog10Of2Upper), lower);
}

}  // namespace kn
