#pragma once

#include "codegen_templates/common/special/incomplete_gamma.h"

// Random draws that take a loop. Each is a function of its arguments alone, and ends whatever they are.

namespace kn::special {

/// Rejects the few bit patterns that would favour the low results.
KN_INLINE u64 drawBelow(u64 span, u64 bits) {
  if (span == 0) return 0;
  const u64 seed = bits, surplus = (0 - span) % span;
  for (u64 counter = 0; bits < surplus; ++counter) bits = hashBits(seed, counter);
  return bits % span;
}

/// A uniform number strictly between 0 and 1, from the stream of another.
KN_INLINE f64 uniformFrom(f64 seed, int counter) {
  const u64 bits = hashBits(__builtin_bit_cast(u64, seed), static_cast<u64>(counter));
  return (static_cast<f64>(bits >> 12U) + 0.5) * 0x1p-52;
}

/// The least rate for which Hörmann's hat function holds.
constexpr f64 kPoissonRejectionFrom = 10;

/// By inversion for a small rate, and otherwise by Hörmann's transformed rejection with a squeeze.
template <class N = Taylor<1>>
KN_OUTLINED f64 drawPoisson(f64 rate, f64 uniform) {
  const bool isDefined = rate >= 0 && rate < __builtin_inf();
  if (!isDefined) return __builtin_nan("");
  if (rate < kPoissonRejectionFrom) {
    f64 count = 0, mass = __builtin_exp(-rate), below = mass;
    while (below <= uniform && mass > 0x1p-60) below += mass *= rate / ++count;
    return count;
  }
  const f64 b = 0.931 + 2.53 * __builtin_sqrt(rate), a = 0.02483 * b - 0.059;
  const f64 hatArea = 1.1239 + 1.1328 / (b - 3.4), squeeze = 0.9277 - 3.6224 / (b - 2);
  const f64 whole = __builtin_floor(rate);
  for (int attempt = 0; attempt < kMaxTerms; ++attempt) {
    const f64 u = uniformFrom(uniform, 2 * attempt) - 0.5, v = uniformFrom(uniform, 2 * attempt + 1);
    const f64 edge = 0.5 - __builtin_fabs(u);
    const f64 count = whole + __builtin_floor((2 * a / edge + b) * u + (rate - whole) + 0.43);
    if (edge >= 0.07 && v <= squeeze) return count;
    if (count < 0 || (edge < 0.013 && v > edge)) continue;
    const f64 mass = valueOf(multiplied(kernelAt(gammaPoint(N{{count + 1}, {}}, N{{rate}, {}})))) / rate;
    if (v * hatArea / (a / (edge * edge) + b) <= mass) return count;
  }
  return whole;
}

/// From this shape on, Wilson and Hilferty's approximation is right to the last place.
constexpr f64 kCubeIsExactFrom = 1e11;

/// The log(x) at which gammainc(a, x) = ndtr(z), by Halley's method on the log odds. A draw that is made so
/// is a smooth function of its shape, with just the derivative that implicit reparameterisation gives.
template <class N = Taylor<1>>
KN_OUTLINED f64 gammaLogQuantile(f64 a, f64 z) {
  const bool isDefined = a >= 0 && __builtin_fabs(z) < __builtin_inf();
  if (!isDefined) return __builtin_nan("");
  if (a == 0) return -__builtin_inf();
  const f64 excess = z / (3 * __builtin_sqrt(a)) - 1 / (9 * a);
  f64 logX = excess > -1 ? __builtin_log(a) + 3 * __builtin_log1p(excess) : -__builtin_inf();
  if (a >= kCubeIsExactFrom) return logX;

  const N shape = {{a}, {}};
  const f64 tail = 0.5 * __builtin_erfc(__builtin_fabs(z) / __builtin_sqrt(2.0));
  const f64 logNear = __builtin_log(tail), logFar = __builtin_log1p(-tail);
  const f64 wanted = z < 0 ? logNear - logFar : logFar - logNear;
  const f64 lowerBound = ((z < 0 ? logNear : logFar) + valueOf(logFactorial(shape))) / a;
  if (lowerBound < kLogOfNegligible) return lowerBound;
  logX = __builtin_fmax(logX, lowerBound);

  constexpr int kMaxSteps = 32;
  for (int i = 0; i < kMaxSteps; ++i) {
    const N x = {{__builtin_exp(logX)}, {}};
    const Tail<N> found = gammaTail(shape, x);
    const f64 logLower = valueOf(logProbability(found, Side::Lower));
    const f64 logUpper = valueOf(logProbability(found, Side::Upper));
    const f64 slope = __builtin_exp(valueOf(logOf(kernelAt(gammaPoint(shape, x)))) - logLower - logUpper);
    const f64 bend = a - valueOf(x) + slope * (2 * __builtin_exp(logLower) - 1);
    const f64 gap = wanted - (logLower - logUpper);
    const f64 step = gap / slope / __builtin_fmax(1 + 0.5 * bend * gap / slope, 0.5);
    logX += __builtin_fmin(step, 1.0);  // The odds grow as exp(x), so a long step up would overshoot.
    if (!(__builtin_fmax(__builtin_fabs(gap), __builtin_fabs(step)) > 1e-5)) break;
  }
  return logX;
}

}  // namespace kn::special
