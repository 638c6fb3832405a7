#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/common/logarithm.h"
#include "codegen_templates/cpu/math_coefficients.h"

// The range reductions and polynomials that the functions of math.h share.

namespace kn::math {
namespace {

template <class T>
struct Format;

template <>
struct Format<f32> : Coefficients<f32> {
  using Bits = u32;
  static constexpr Bits kFractionBits = 23;
  static constexpr Bits kBias = 127;
  static constexpr f32 kLeastNormal = 0x1p-126F;
  static constexpr f32 kLn2[] = {0x1.62e4p-1F, 0x1.7f7d1cp-20F};
  static constexpr f32 kHalfPi[] = {0x1.921fb6p0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F};
  static constexpr f32 kLargeAngle = 0x1p15F;
  static constexpr f32 kExpUnderflow = -104;
  static constexpr f32 kExpOverflow = 88.9F;
  static constexpr f32 kErfLimit = 4;
};

template <>
struct Format<f64> : Coefficients<f64> {
  using Bits = u64;
  static constexpr Bits kFractionBits = 52;
  static constexpr Bits kBias = 1023;
  static constexpr f64 kLeastNormal = 0x1p-1022;
  static constexpr f64 kLn2[] = {0x1.62e42feep-1, 0x1.a39ef35793c76p-33};
  static constexpr f64 kHalfPi[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110};
  static constexpr f64 kLargeAngle = 0x1p32;
  static constexpr f64 kExpUnderflow = -746;
  static constexpr f64 kExpOverflow = 709.9;
  static constexpr f64 kErfLimit = 6;
};

template <class V>
using FormatOf = Format<ElementOf<V>>;
template <class V>
using BitsOf = Like<V, typename FormatOf<V>::Bits>;

constexpr f64 kInfinity = __builtin_inf();
constexpr f64 kNan = __builtin_nan("");

/// Below this, exp(x) is lost beside 1.
constexpr f64 kExpNegligible = -40;

/// Adding this rounds to a whole number, and leaves that number in the low bits.
template <class V>
constexpr ElementOf<V> kRounder = u64{3} << (FormatOf<V>::kFractionBits - 1);

template <class V>
KN_INLINE BitsOf<V> bitsOf(V x) {
  return __builtin_bit_cast(BitsOf<V>, x);
}

/// The power of two whose biased exponent is in the low bits.
template <class V>
KN_INLINE V powerOfTwo(BitsOf<V> exponent) {
  return __builtin_bit_cast(V, exponent << FormatOf<V>::kFractionBits);
}

/// Keeps NaN.
template <class V>
KN_INLINE V clamp(V x, f64 low, f64 high) {
  return minimum(maximum(x, V(low)), V(high));
}

/// Groups of four terms are independent of each other, which shortens the chain of dependent operations.
template <int kCount, class V>
KN_INLINE V sumTerms(V x, const ElementOf<V>* c) {
  const V square = x * x;
  if constexpr (kCount == 1) {
    return V(c[0]);
  } else if constexpr (kCount == 2) {
    return fma(V(c[1]), x, V(c[0]));
  } else if constexpr (kCount <= 4) {
    return fma(sumTerms<kCount - 2>(x, c + 2), square, sumTerms<2>(x, c));
  } else if constexpr (kCount == 5) {
    return fma(sumTerms<3>(x, c + 2), square, sumTerms<2>(x, c));
  } else {
    return fma(sumTerms<kCount - 4>(x, c + 4), square * square, sumTerms<4>(x, c));
  }
}

template <class V, int kCount>
KN_INLINE V polynomial(V x, const ElementOf<V> (&coefficients)[kCount]) {
  return sumTerms<kCount>(x, coefficients);
}

/// exp(x) = 2^n (1 + excess), with n plus a bias in the low bits of `exponent`.
template <class V>
struct Exponential {
  BitsOf<V> exponent;
  V excess;
};

/// For x between underflow and overflow.
template <class V>
KN_INLINE Exponential<V> splitExp(V x, int bias) {
  using F = FormatOf<V>;
  const V rounder = V(kRounder<V> + bias);
  const V rounded = fma(x, V(kLog2OfE), rounder);
  const V n = rounded - rounder;
  const V r = fma(n, V(-F::kLn2[1]), fma(n, V(-F::kLn2[0]), x));
  return {bitsOf(rounded), fma(r * r, polynomial(r, F::kExp), r)};
}

/// exp(x) - 1, for x well clear of underflow and overflow.
template <class V>
KN_INLINE V moderateExpm1(V x) {
  const Exponential<V> e = splitExp(x, FormatOf<V>::kBias);
  const V scale = powerOfTwo<V>(e.exponent);
  return fma(scale, e.excess, scale - V(1));
}

/// What stands for 1 in a `Decay`, so that only a last quotient can be subnormal.
constexpr f64 kDecayUnit = 0x1p64;

/// exp(-|x|) = scale (1 + excess) / kDecayUnit. A function and its slope in one kernel share this work.
template <class V>
struct Decay {
  V scale;
  V excess;
};

template <class V>
KN_INLINE Decay<V> splitDecay(V x) {
  using F = FormatOf<V>;
  const Exponential<V> e = splitExp(maximum(-abs(x), V(F::kExpUnderflow - 2)), F::kBias + 64);
  return {powerOfTwo<V>(e.exponent), e.excess};
}

/// The derivative of height / (1 + exp(-x)), for a height of at most 4.
template <class V>
KN_INLINE V logisticSlope(V x, f64 height) {
  const Decay<V> e = splitDecay(x);
  const V small = fma(e.excess, e.scale, e.scale);
  const V sum = V(kDecayUnit) + small;
  return small / (sum * (sum * V(1 / (height * kDecayUnit))));
}

/// log(1 + f) = 2 atanh(f / (2 + f)), arranged so that the leading term, f, is exact.
template <class V, class Table>
KN_INLINE V logNearOne(V f, const Table& coefficients) {
  const V s = f / (f + V(2));
  const V z = s * s;
  return fma(s, fma(z, polynomial(z, coefficients), -f), f);
}

/// x = 2^n mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
template <class V>
struct Logarithm {
  BitsOf<V> biasedExponent;
  V n;
  V mantissa;
};

template <class V>
KN_INLINE Logarithm<V> splitLog(V x) {
  using F = FormatOf<V>;
  const BitsOf<V> exponent = (bitsOf(x) + (bitsOf(V(1)) - bitsOf(V(kSqrtHalf)))) >> F::kFractionBits;
  const V n = __builtin_bit_cast(V, exponent | bitsOf(V(kRounder<V>))) - V(kRounder<V> + F::kBias);
  return {exponent, n, __builtin_bit_cast(V, bitsOf(x) - ((exponent - F::kBias) << F::kFractionBits))};
}

/// The same for an x that may be subnormal.
template <class V>
KN_INLINE Logarithm<V> splitAnyLog(V x) {
  const auto isSubnormal = x < V(FormatOf<V>::kLeastNormal);
  Logarithm<V> parts = splitLog(isSubnormal ? x * V(0x1p64) : x);
  parts.n = isSubnormal ? parts.n - V(64) : parts.n;
  return parts;
}

/// A logarithm of x, which is `result` if x is positive and finite.
template <class V>
KN_INLINE V withLogEdges(V x, V result) {
  const V edge = x == V(0) ? V(-kInfinity) : V(kNan);
  const V finite = x > V(0) ? result : edge;
  return x == V(kInfinity) ? x : finite;
}

/// log(x), given that x = 2^n (1 + f) if it is positive and finite.
template <class V>
KN_INLINE V finishLog(V x, V n, V f) {
  using F = FormatOf<V>;
  return withLogEdges(x, fma(n, V(F::kLn2[0]), fma(n, V(F::kLn2[1]), logNearOne(f, F::kLog))));
}

/// x = turns pi / 2 + r, with the number of turns in the low bits.
template <class V>
struct Angle {
  BitsOf<V> turns;
  V sin;
  V cos;
};

/// Needs a fused multiply-add, and |x| up to kLargeAngle.
template <class V>
KN_INLINE Angle<V> splitAngle(V x) {
  using F = FormatOf<V>;
  const V rounded = fma(x, V(0.6366197723675814), V(kRounder<V>));
  const V n = V(kRounder<V>) - rounded;
  const V r = fma(n, V(F::kHalfPi[2]), fma(n, V(F::kHalfPi[1]), fma(n, V(F::kHalfPi[0]), x)));
  const V z = r * r;
  const V sin = fma(r * z, polynomial(z, F::kSin), r);
  return {bitsOf(rounded), x == V(0) ? x : sin, fma(z, polynomial(z, F::kCos), V(1))};
}

/// The sine of the angle, turned on by some quarters of a circle.
template <class V>
KN_INLINE V turnedSin(Angle<V> angle, unsigned quarters) {
  using Bits = BitsOf<V>;
  constexpr unsigned kSignBit = 8 * sizeof(ElementOf<V>) - 1;
  const Bits turns = angle.turns + Bits(quarters);
  const V magnitude = (turns & Bits(1)) != Bits(0) ? angle.cos : angle.sin;
  return __builtin_bit_cast(V, bitsOf(magnitude) ^ (turns >> 1U << kSignBit));
}

template <class V>
[[gnu::noinline, gnu::cold]] static V redoLargeAngles(V result, V x, f64 (*exact)(f64)) {
  using T = ElementOf<V>;
  const auto redo = [=](T old, T angle) {
    return abs(angle) > Format<T>::kLargeAngle ? T(exact(angle)) : old;
  };
  return eachLane(redo, result, x);
}

/// `result`, except where the C library's `exact` function must reduce the angle.
template <class V>
KN_INLINE V finishAngle(V result, V x, f64 (*exact)(f64)) {
  if constexpr (kHasFma) {
    return any(abs(x) > V(FormatOf<V>::kLargeAngle)) ? redoLargeAngles(result, x, exact) : result;
  } else {
    return eachLane([=](ElementOf<V> angle) { return exact(angle); }, x);
  }
}

}  // namespace
}  // namespace kn::math
