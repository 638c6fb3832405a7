#pragma once

#include "codegen_templates/common/elementwise.h"

// Complex numbers whose parts are scalars or vectors.

namespace kn {

template <class V>
struct Complex {
  V re;
  V im;
};

template <class V>
KN_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class V>
KN_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class V>
KN_INLINE Complex<V> operator*(Complex<V> a, Complex<V> b) {
  return {fma(a.re, b.re, -a.im * b.im), fma(a.re, b.im, a.im * b.re)};
}
template <class V>
KN_INLINE Complex<V> scaled(Complex<V> z, V factor) {
  return {z.re * factor, z.im * factor};
}
template <class V>
KN_INLINE Complex<V> conjugate(Complex<V> z) {
  return {z.re, -z.im};
}
/// -i z
template <class V>
KN_INLINE Complex<V> turned(Complex<V> z) {
  return {z.im, -z.re};
}

/// exp(-2 pi i k / n) for whole numbers in f64. Whole quarter turns are taken out exactly, so the error is
/// about an ulp for any k. `cis` gives the target's own cosine and sine of an angle.
template <class V, class Cis>
KN_INLINE Complex<V> rootOfUnity(V k, f64 n, Cis cis) {
  constexpr f64 kQuarterTurn = 1.5707963267948966;
  const V quarters = __builtin_elementwise_rint(k * (4 / n));
  const V angle = (k * 4.0 - quarters * n) / n * kQuarterTurn;
  const auto [cosine, sine] = cis(angle);
  const V turn = quarters - __builtin_elementwise_floor(quarters * 0.25) * 4.0;
  const auto isOdd = (turn == 1.0) | (turn == 3.0);
  const V re = isOdd ? -sine : cosine, im = isOdd ? -cosine : -sine;
  return {turn < 2.0 ? re : -re, turn < 2.0 ? im : -im};
}

}  // namespace kn
