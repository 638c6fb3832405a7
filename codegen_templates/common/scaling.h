#pragma once

#include "codegen_templates/common/elementwise.h"

namespace kn {

/// The distance from 1 to the next float.
template <class T>
constexpr T kEpsilon = sizeof(T) == 4 ? 0x1p-23 : 0x1p-52;

/// Brings numbers near 1, so that their squares stay in range. It is a power of two, which rounds nothing.
template <class V>
struct Scale {
  V unit;
  V inverse;
  /// Zero, or NaN if any of the numbers was not finite. Adding it to a result also turns -0 into 0.
  V poison;
};

/// For numbers with this largest magnitude.
template <class V>
KN_INLINE Scale<V> scaleFor(V largest) {
  using T = ElementOf<V>;
  constexpr bool kIsSingle = sizeof(T) == 4;
  constexpr T kLeast = kIsSingle ? 0x1p-126 : 0x1p-1022;
  const V clamped = minimum(maximum(largest, V(kLeast)), V(1 / kLeast));
  const auto exponentOf = [&](auto infinity) {
    using Bits = Like<V, decltype(infinity)>;
    return __builtin_bit_cast(V, __builtin_bit_cast(Bits, clamped) & infinity);
  };
  V unit;
  if constexpr (kIsSingle) {
    unit = exponentOf(u32{0x7f800000});
  } else {
    unit = exponentOf(u64{0x7ff0000000000000});
  }
  return {unit, V(1) / unit, largest * V(0)};
}

}  // namespace kn
