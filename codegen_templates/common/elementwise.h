#pragma once

#include "codegen_templates/common/halves.h"
#include "codegen_templates/common/special.h"

#ifdef __CUDACC_RTC__
#include "codegen_templates/cuda/device/scalar_type.h"
#else
#include "codegen_templates/cpu/vector_type.h"
#endif

// The IR's exact elementwise operations, for both targets; each target's math.h has the rest. Each takes
// scalars or vectors, all of one type, and gives the same bits for both.

namespace kn {

template <class T>
constexpr bool kIsSigned = T(-1) < T(0);

template <class V>
KN_INLINE V add(V a, V b) {
  return Wrapping<V>(a) + Wrapping<V>(b);
}
template <class V>
KN_INLINE V sub(V a, V b) {
  return Wrapping<V>(a) - Wrapping<V>(b);
}
template <class V>
KN_INLINE V mul(V a, V b) {
  return Wrapping<V>(a) * Wrapping<V>(b);
}
template <class V>
KN_INLINE V div(V a, V b) {
  return a / b;
}
template <class V>
KN_INLINE V neg(V x) {
  return -Wrapping<V>(x);
}
template <class V>
KN_INLINE V bitAnd(V a, V b) {
  return a & b;
}
template <class V>
KN_INLINE V bitOr(V a, V b) {
  return a | b;
}
template <class V>
KN_INLINE V bitXor(V a, V b) {
  return a ^ b;
}

/// a * b + c, rounded once where the target can.
template <class V>
KN_INLINE V fma(V a, V b, V c) {
  if constexpr (kHasFma && kIsFloat<V>) {
    return __builtin_elementwise_fma(a, b, c);
  } else {
    return add(mul(a, b), c);
  }
}

/// Zero where `a` is, even if `b` is infinite or NaN.
template <class V>
KN_INLINE V guardedMul(V a, V b) {
  return a == V(0) ? V(0) : V(a * b);
}
template <class V>
KN_INLINE V guardedDiv(V a, V b) {
  return a == V(0) ? V(0) : V(a / b);
}
/// `c` where `a` is zero.
template <class V>
KN_INLINE V guardedFma(V a, V b, V c) {
  return a == V(0) ? c : fma(a, b, c);
}

template <class V>
KN_INLINE Like<V, u8> equal(V a, V b) {
  return convert<u8>(a == b) & u8{1};
}
template <class V>
KN_INLINE Like<V, u8> notEqual(V a, V b) {
  return convert<u8>(a != b) & u8{1};
}
template <class V>
KN_INLINE Like<V, u8> less(V a, V b) {
  return convert<u8>(a < b) & u8{1};
}
template <class V>
KN_INLINE Like<V, u8> lessEqual(V a, V b) {
  return convert<u8>(a <= b) & u8{1};
}

template <class Condition, class V>
KN_INLINE V select(Condition condition, V a, V b) {
  return maskFor<V>(condition) ? a : b;
}

template <class V>
KN_INLINE constexpr auto isNan(V x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

/// NaN wins. With a constant `b` this is one instruction.
template <class V>
KN_INLINE constexpr V maximum(V a, V b) {
  const V larger = a < b ? b : a;
  return isNan(b) ? b : larger;
}

template <class V>
KN_INLINE constexpr V minimum(V a, V b) {
  const V smaller = b < a ? b : a;
  return isNan(b) ? b : smaller;
}

template <class V>
KN_INLINE V abs(V x) {
  if constexpr (kIsFloat<V>) {
    return __builtin_elementwise_abs(x);
  } else {
    return x < V(0) ? neg(x) : x;
  }
}

template <class V>
KN_INLINE V sign(V x) {
  const V otherwise = x == V(0) ? V(0) : x;
  return x > V(0) ? V(1) : x < V(0) ? V(-1) : otherwise;
}

template <class V>
KN_INLINE V floor(V x) {
  return __builtin_elementwise_floor(x);
}
template <class V>
KN_INLINE V ceil(V x) {
  return __builtin_elementwise_ceil(x);
}
/// Halves go to the even neighbour.
template <class V>
KN_INLINE V round(V x) {
  return __builtin_elementwise_rint(x);
}
template <class V>
KN_INLINE V sqrt(V x) {
  return __builtin_elementwise_sqrt(x);
}

/// From halves to f32.
template <class V>
KN_INLINE Like<V, f32> widen(V x) {
  using Bits = Like<V, u16>;
  if constexpr (kConvertsF16<ElementOf<V>>) {
    using Native = Like<V, NativeF16>;
    return convert<f32>(__builtin_bit_cast(Native, x));
  } else {
    return bits::widen<Like<V, f32>>(ElementOf<V>{}, convert<u32>(__builtin_bit_cast(Bits, x)));
  }
}

/// From f32 to halves.
template <class To, class V>
KN_INLINE Like<V, To> narrow(V x) {
  using Result = Like<V, To>;
  if constexpr (kConvertsF16<To>) {
    return __builtin_bit_cast(Result, convert<NativeF16>(x));
  } else {
    return __builtin_bit_cast(Result, convert<u16>(bits::narrow<Like<V, u32>>(To{}, x)));
  }
}

/// From float to integer it truncates, saturates, and gives 0 for NaN.
template <class To, class V>
KN_INLINE Like<V, To> cast(V x) {
  using Result = Like<V, To>;
  using From = ElementOf<V>;
  if constexpr (kIsHalf<From>) {
    return cast<To>(widen(x));
  } else if constexpr (kIsHalf<To> && (sizeof(From) == 1 || (sizeof(From) == 4 && kIsFloat<V>))) {
    return narrow<To>(convert<f32>(x));
  } else if constexpr (kIsHalf<To>) {
    return narrow<To>(
        convert<f32>(eachLane([](f64 lane) -> f64 { return roundToOdd(lane); }, convert<f64>(x))));
  } else if constexpr (!kIsFloat<V> || kIsFloat<To>) {
    return convert<To>(x);
  } else if constexpr (sizeof(To) == 1) {
    constexpr int kLeast = kIsSigned<To> ? -128 : 0;
    const V below = x < V(0) ? V(kLeast) : V(0);
    return convert<To>(convert<i32>(x > V(kLeast) ? minimum(x, V(kLeast + 255)) : below));
  } else {
    constexpr u64 kLimit = u64{1} << (8 * sizeof(To) - 1);
    const V limit = V(static_cast<ElementOf<V>>(kLimit));
    const Result inRange = convert<To>(x < limit ? maximum(x, -limit) : V(0));
    return select(lessEqual(limit, x), Result(static_cast<To>(kLimit - 1)), inRange);
  }
}

namespace division {

/// Takes the sign of the divisor.
template <class T>
static T floatRemainder(T a, T b) {
  const T remainder = static_cast<T>(__builtin_fmod(a, b));
  if (remainder == 0) return __builtin_elementwise_copysign(T{0}, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// Agrees with the remainder even where a / b rounds up to a whole number.
template <class T>
static T floatQuotient(T a, T b) {
  if (b == 0) return a / b;
  const T remainder = static_cast<T>(__builtin_fmod(a, b));
  const T quotient = (a - remainder) / b - (remainder != 0 && (remainder < 0) != (b < 0) ? 1 : 0);
  if (quotient == 0) return __builtin_elementwise_copysign(T{0}, a / b);
  const T whole = floor(quotient);
  return quotient - whole > T{0.5} ? whole + 1 : whole;
}

template <class V>
struct Division {
  V quotient;
  V remainder;
};

/// Whether `divideModerate` serves every lane.
template <class V>
KN_INLINE bool isModerate(V a, V b) {
  const V limit = V(sizeof(ElementOf<V>) == 4 ? 0x1p21 : 0x1p50);
  return kHasFma && !any(!(abs(a / b) < limit) || abs(b) == V(__builtin_inf()));
}

/// Gives the same bits as those two. Rounding can only raise the quotient by one, and the remainder's sign
/// shows where it has.
template <class V>
KN_INLINE Division<V> divideModerate(V a, V b) {
  const V quotient = floor(a / b), rest = fma(-quotient, b, a);
  const auto isHigh = b < V(0) ? rest > V(0) : rest < V(0);
  return {isHigh ? quotient - V(1) : quotient, __builtin_elementwise_copysign(isHigh ? rest + b : rest, b)};
}

}  // namespace division

/// Rounds down, as Python does. An integer divided by zero gives 0, and overflow wraps.
template <class V>
KN_INLINE V floorDiv(V a, V b) {
  if constexpr (kIsFloat<V>) {
    if (division::isModerate(a, b)) return division::divideModerate(a, b).quotient;
    return eachLane(division::floatQuotient<ElementOf<V>>, a, b);
  } else if constexpr (!kIsSigned<ElementOf<V>>) {
    return b == V(0) ? V(0) : V(a / maximum(b, V(1)));
  } else {
    const auto traps = b == V(0) || b == V(-1);
    const V divisor = traps ? V(1) : b;
    const V quotient = a / divisor;
    const V remainder = a - quotient * divisor;
    return traps ? mul(a, b) : remainder != V(0) && V(remainder ^ b) < V(0) ? V(quotient - V(1)) : quotient;
  }
}

/// What `floorDiv` leaves over. An integer modulo zero gives 0.
template <class V>
KN_INLINE V mod(V a, V b) {
  if constexpr (kIsFloat<V>) {
    if (division::isModerate(a, b)) return division::divideModerate(a, b).remainder;
    return eachLane(division::floatRemainder<ElementOf<V>>, a, b);
  } else {
    return b == V(0) ? V(0) : sub(a, mul(floorDiv(a, b), b));
  }
}

/// A negative exponent gives 0, except for the bases 1 and -1.
template <class T>
static T integerPower(T base, T exponent) {
  if (exponent < 0 && abs(base) != 1) return 0;
  T result = 1;
  for (u64 bits = exponent < 0 ? exponent & 1 : exponent; bits != 0; bits >>= 1U) {
    if ((bits & 1U) != 0) result = mul(result, base);
    base = mul(base, base);
  }
  return result;
}

/// Whether the next lower power of x is `above / x`: `above` has all its digits, or is NaN for x < 0.
template <class V>
KN_INLINE auto lowersByDividing(V above, V x) {
  constexpr ElementOf<V> kLeast = sizeof(ElementOf<V>) == 4 ? 0x1p-126 : 0x1p-1022;
  const V size = abs(above);
  return (size >= V(kLeast) && size <= V(1 / kLeast)) || (!(size >= V(0)) && x < V(0));
}

/// What a gather reads.
template <class T>
KN_INLINE T gather(const T* p, i64 offset, u8 valid) {
  return valid ? p[offset] : T{};
}

template <class T>
KN_INLINE void store(T* p, T x) {
  *p = x;
}

/// Calls one shared copy of an expensive function.
template <auto kFunction, class V>
__attribute__((noinline)) static V outOfLine(V x) {
  return kFunction(x);
}

/// Each reduction, and the operation by which it combines a vector's lanes or a block's threads.
#define KN_REDUCTIONS(ROW) \
  ROW(reduceSum, add)      \
  ROW(reduceProduct, mul)  \
  ROW(reduceMax, maximum)  \
  ROW(reduceMin, minimum)

}  // namespace kn
