#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/common/logarithm.h"
#include "codegen_templates/cpu/math_avx512.h"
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
  static constexpr f32 kTwelfth[] = {0x1.555556p-4F, -0x1.555556p-29F};
  static constexpr f32 kDigammaRoot[] = {0x1.d8b618p-2F, 0x1.ab5f2p-27F};  // Less 1.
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
  static constexpr f64 kTwelfth[] = {0x1.5555555555555p-4, 0x1.5555555555555p-58};
  static constexpr f64 kDigammaRoot[] = {0x1.d8b618d5af8fep-2, -0x1.1e563779a1f5bp-56};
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

template <class V>
KN_INLINE auto hasSignBit(V x) {
  return bitsOf(x) >= bitsOf(V(-0.0));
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

/// x + x³ P(x²)
template <class V, class Table>
KN_INLINE V oddSeries(V x, const Table& coefficients) {
  const V square = x * x;
  return fma(x * square, polynomial(square, coefficients), x);
}

/// A whole number n, with n plus a bias in the low bits of `exponent`.
template <class V>
struct Doublings {
  BitsOf<V> exponent;
  V n;
};

/// The n nearest to x / log(2).
template <class V>
KN_INLINE Doublings<V> doublingsIn(V x, int bias) {
  const V rounder = V(kRounder<V> + bias);
  const V rounded = fma(x, V(kLog2OfE), rounder);
  return {bitsOf(rounded), rounded - rounder};
}

/// exp(x), given that it is 2^n (lead + rest) unless it underflows. The exponent has twice the format's bias.
template <class V>
KN_INLINE V doubled(V lead, V rest, Doublings<V> doublings, V x) {
  // Some processors are slow to underflow, and masked scores do little else.
  const V least = V(FormatOf<V>::kExpUnderflow);
  if constexpr (avx512::kServes<V>) {
    return avx512::scaleAbove(lead + rest, doublings.n, x, least);
  } else {
    // 2^n itself is out of range at both ends, so it is applied in two halves.
    const auto half = doublings.exponent >> 1U;
    const V scale = powerOfTwo<V>(half);
    return fma(rest, scale, lead * scale) * (x > least ? powerOfTwo<V>(doublings.exponent - half) : V(0));
  }
}

/// exp(x) = 2^n (1 + excess)
template <class V>
struct Exponential : Doublings<V> {
  V excess;
};

/// For x between underflow and overflow.
template <class V>
KN_INLINE Exponential<V> splitExp(V x, int bias) {
  using F = FormatOf<V>;
  const Doublings<V> doublings = doublingsIn(x, bias);
  const V r = fma(doublings.n, V(-F::kLn2[1]), fma(doublings.n, V(-F::kLn2[0]), x));
  return {doublings, fma(r * r, polynomial(r, F::kExp), r)};
}

/// exp(|x|) / 2, which is finite for a little longer than the exponential.
template <class V>
KN_INLINE V halfExp(V x) {
  using F = FormatOf<V>;
  const Exponential<V> e = splitExp(minimum(abs(x), V(F::kExpOverflow + 1)), F::kBias - 3);
  const V scale = powerOfTwo<V>(e.exponent);
  return fma(e.excess, scale, scale) * V(4);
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
  V n;
  V mantissa;
};

/// That n plus the format's bias, for a normal x.
template <class V>
KN_INLINE BitsOf<V> nearestExponent(V x) {
  return (bitsOf(x) + (bitsOf(V(1)) - bitsOf(V(kSqrtHalf)))) >> FormatOf<V>::kFractionBits;
}

template <class V>
KN_INLINE Logarithm<V> splitLog(V x) {
  using F = FormatOf<V>;
  const BitsOf<V> exponent = nearestExponent(x);
  const V n = __builtin_bit_cast(V, exponent | bitsOf(V(kRounder<V>))) - V(kRounder<V> + F::kBias);
  return {n, __builtin_bit_cast(V, bitsOf(x) - ((exponent - F::kBias) << F::kFractionBits))};
}

/// The same for an x that may be subnormal.
template <class V>
KN_INLINE Logarithm<V> splitAnyLog(V x) {
  if constexpr (avx512::kServes<V>) {
    const V n = avx512::exponent(x), mantissa = avx512::mantissa(x);
    const auto isHigh = mantissa >= V(2 * kSqrtHalf);
    return {isHigh ? n + V(1) : n, isHigh ? mantissa * V(0.5) : mantissa};
  } else {
    const auto isSubnormal = x < V(FormatOf<V>::kLeastNormal);
    const Logarithm<V> parts = splitLog(isSubnormal ? x * V(0x1p64) : x);
    return {isSubnormal ? parts.n - V(64) : parts.n, parts.mantissa};
  }
}

/// A logarithm of x, which is `result` if x is positive and finite.
template <class V>
KN_INLINE V withLogEdges(V x, V result) {
  if constexpr (avx512::kServes<V>) {
    return avx512::withLogEdges(x, result);
  } else {
    const V edge = x == V(0) ? V(-kInfinity) : V(kNan);
    const V finite = x > V(0) ? result : edge;
    return x == V(kInfinity) ? x : finite;
  }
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
  return {bitsOf(rounded), x == V(0) ? x : oddSeries(r, F::kSin), fma(z, polynomial(z, F::kCos), V(1))};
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

/// Replaces the lanes of `result` in which `isRare` is not zero by a scalar function of the arguments.
template <class Exact, class V, class... Arguments>
[[gnu::noinline, gnu::cold]] static V redoLanes(Exact exact, V result, V isRare, Arguments... arguments) {
  using T = ElementOf<V>;
  const auto redo = [=](T old, T isWanted, auto... x) { return isWanted != 0 ? T(exact(x...)) : old; };
  return eachLane(redo, result, isRare, arguments...);
}

/// `result`, except where a comparison holds. There `exact` is called, out of line.
template <class Mask, class Exact, class V, class... Arguments>
KN_INLINE V exceptWhere(Mask isRare, Exact exact, V result, Arguments... arguments) {
  return any(isRare) ? redoLanes(exact, result, isRare ? V(1) : V(0), arguments...) : result;
}

/// `result`, except where the C library's `exact` function must reduce the angle.
template <class V>
KN_INLINE V finishAngle(V result, V x, f64 (*exact)(f64)) {
  if constexpr (kHasFma) {
    return exceptWhere(abs(x) > V(FormatOf<V>::kLargeAngle), exact, result, x);
  } else {
    return eachLane([=](ElementOf<V> angle) { return exact(angle); }, x);
  }
}

/// eighths pi / 4 + rest
template <class V>
KN_INLINE V plusEighthTurns(V rest, V eighths) {
  using F = FormatOf<V>;
  return fma(eighths, V(F::kHalfPi[0] / 2), fma(eighths, V(F::kHalfPi[1] / 2), rest));
}

/// The angle of a point that is not below the axis, as eighths of a turn and a rest.
template <class V>
struct Direction {
  V eighths;
  V rest;
};

/// For x and y that are not negative and have a finite sum. The origin gives NaN.
template <class V>
KN_INLINE Direction<V> directionOf(V y, V x) {
  // The point is turned to within arctan(1/2) of the axis. Where y - x is needed, it is exact.
  const auto isFlat = y + y <= x, isSteep = x + x <= y;
  const V slope = (isFlat ? y : isSteep ? -x : y - x) / (isFlat ? x : isSteep ? y : y + x);
  return {isFlat ? V(0) : isSteep ? V(2) : V(1), oddSeries(slope, FormatOf<V>::kArctan)};
}

/// arcsin(|x|) up to 1/2, and beyond that arccos(|x|) / 2.
template <class V>
KN_INLINE V foldedArcsin(V x) {
  const auto isLow = abs(x) <= V(0.5);
  const V square = isLow ? x * x : fma(abs(x), V(-0.5), V(0.5)), sine = isLow ? abs(x) : sqrt(square);
  return fma(sine * square, polynomial(square, FormatOf<V>::kArcsin), sine);
}

}  // namespace
}  // namespace kn::math
