#pragma once

#include "codegen_templates/common/types.h"

// The two 16-bit floats, for generated code, the compiler and the runtime. They are only stored: arithmetic
// on them is done in f32. Conversions work on the bits, since the processor may have no instruction for them
// and a built library has no libgcc. F and U are an f32 and a u32, or vectors of those.

namespace kn {

// Enumerations can be the elements of vectors, and are distinct types.
enum f16 : u16 {};
enum bf16 : u16 {};

template <class T>
constexpr bool kIsHalf = false;
template <>
inline constexpr bool kIsHalf<f16> = true;
template <>
inline constexpr bool kIsHalf<bf16> = true;

namespace bits {

constexpr u32 kSign = 0x80000000;
constexpr u32 kInfinity = 0x7f800000;

/// Those of the f32 that is two to this power.
KN_INLINE constexpr u32 powerOfTwo(int exponent) { return static_cast<u32>(127 + exponent) << 23U; }

template <class F, class U>
KN_INLINE F widen(bf16 /*from*/, U half) {
  return __builtin_bit_cast(F, U(half << 16U));
}

template <class F, class U>
KN_INLINE F widen(f16 /*from*/, U half) {
  const U size = (half & 0x7fffU) << 13U;
  const U normal = size >= (31U << 23U) ? size | kInfinity : size + powerOfTwo(-15);
  const F subnormal = __builtin_bit_cast(F, U(size + powerOfTwo(-14))) - 0x1p-14F;
  const U wide = size < (1U << 23U) ? __builtin_bit_cast(U, subnormal) : normal;
  return __builtin_bit_cast(F, U(wide | (half & 0x8000U) << 16U));
}

/// Drops the lowest bits, rounding to the nearest and ties to even.
template <class U>
KN_INLINE U roundOff(U all, u32 dropped) {
  return (all + ((1U << (dropped - 1)) - 1) + (all >> dropped & 1U)) >> dropped;
}

template <class U, class F>
KN_INLINE U narrow(bf16 /*to*/, F x) {
  const U wide = __builtin_bit_cast(U, x);
  return (wide & ~kSign) > kInfinity ? wide >> 16U | 0x40U : roundOff(wide, 16);
}

template <class U, class F>
KN_INLINE U narrow(f16 /*to*/, F x) {
  const U wide = __builtin_bit_cast(U, x), size = wide & ~kSign;
  // Beside one half, the last place of an f32 is that of a subnormal f16, so the addition rounds as wanted.
  const U subnormal = __builtin_bit_cast(U, F(__builtin_bit_cast(F, size) + 0.5F)) - powerOfTwo(-1);
  const U finite = size < powerOfTwo(-14) ? subnormal : roundOff(U(size - powerOfTwo(-15)), 13);
  const U beyond = size > kInfinity ? U(0x7e00U) : U(0x7c00U);
  return (size < powerOfTwo(16) ? finite : beyond) | (wide & kSign) >> 16U;
}

}  // namespace bits

/// An inexact result has its last bit set, so that rounding it again to a half gives what rounding once
/// would.
KN_INLINE f32 roundToOdd(f64 x) {
  const auto nearest = static_cast<f32>(x);
  if (nearest == x || x != x) return nearest;  // NOLINT(misc-redundant-expression)
  const bool isBeyond = (nearest > x) == (x > 0);
  return __builtin_bit_cast(f32, (__builtin_bit_cast(u32, nearest) - u32{isBeyond}) | 1U);
}

/// A half that converts as a built-in float does, for code that is written for any element type.
template <class Format>
class Half {
 public:
  Half() = default;
  Half(f64 x) : stored_(static_cast<Format>(bits::narrow<u32>(Format{}, roundToOdd(x)))) {}
  operator f32() const { return bits::widen<f32>(Format{}, u32{stored_}); }

 private:
  Format stored_;
};

/// Whether an element type is a float, built in or not.
template <class T>
constexpr bool kHoldsFractions = T(0.5) != T(0);
template <class Format>
inline constexpr bool kHoldsFractions<Half<Format>> = true;

}  // namespace kn
