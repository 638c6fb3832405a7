#pragma once

#include "codegen_templates/common/types.h"

// Scalar functions that the C library lacks, in plain C++: the interpreter uses them too.

namespace kn {
namespace special {

/// The finaliser of SplitMix64, for a u64 or a vector of them.
template <class U>
KN_INLINE U mixBits(U x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// The key enters twice, so that the streams of two keys are not shifted copies of one sequence.
template <class U>
KN_INLINE U hashBits(U key, U counter) {
  const U stream = mixBits(key + 0x9e3779b97f4a7c15U);
  const U x = mixBits(stream + counter * 0x9e3779b97f4a7c15U) ^ stream;
  return x ^ (x >> 32U);
}

constexpr f64 kPi = 3.14159265358979323846;

/// B(2), B(4), ...: the Bernoulli numbers of the asymptotic series.
constexpr f64 kBernoulli[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                              5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// For x > 0.
static inline f64 digamma(f64 x) {
  f64 shift = 0;
  while (x < 10) shift += 1 / x++;
  f64 series = 0;
  for (int k = 8; k >= 1; --k) series = (series + kBernoulli[k - 1] / (2 * k)) / (x * x);
  return __builtin_log(x) - 0.5 / x - series - shift;
}

/// The sum of (x + k)^-s over k >= 0, for x > 0 and s >= 2, by the Euler-Maclaurin formula.
static inline f64 hurwitzZeta(f64 s, f64 x) {
  f64 sum = 0;
  while (x < 12 + 2 * s) sum += __builtin_pow(x++, -s);
  f64 series = 1 / (s - 1) + 0.5 / x;
  f64 factor = 0.5 * s / (x * x);
  for (int k = 1; k <= 8; ++k) {
    series += kBernoulli[k - 1] * factor;
    factor *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return sum + series * __builtin_pow(x, 1 - s);
}

/// The n-th derivative of digamma, for a whole n from 0 to 170: beyond that n! overflows.
[[maybe_unused]] static inline f64 polygamma(f64 n, f64 x) {
  const f64 infinity = __builtin_inf();
  const bool isDefined = n >= 0 && n <= 170 && x > -infinity;
  if (!isDefined) return __builtin_nan("");
  const f64 fraction = x - __builtin_floor(x);
  const bool isPole = x <= 0 && fraction == 0;
  if (n == 0) {
    if (x > 0) return digamma(x);
    if (isPole) return x == 0 ? __builtin_copysign(infinity, -x) : __builtin_nan("");
    return digamma(1 - x) - kPi / __builtin_tan(kPi * (x - __builtin_rint(x)));
  }
  f64 scale = -1;
  for (int k = 1; k <= n; ++k) scale *= -k;
  if (isPole) return scale * infinity;
  const f64 s = n + 1;
  if (x > 0) return scale * hurwitzZeta(s, x);
  // The terms left of zero are the difference of two sums that run to the right.
  const f64 left = hurwitzZeta(s, __builtin_ceil(x) - x) - hurwitzZeta(s, 1 - x);
  return scale * (hurwitzZeta(s, fraction) + (scale > 0 ? left : -left));
}

}  // namespace special

/// Random bits, fixed by a key and a position in its stream.
KN_INLINE i64 hash(i64 key, i64 counter) {
  return static_cast<i64>(special::hashBits(static_cast<u64>(key), static_cast<u64>(counter)));
}

}  // namespace kn
