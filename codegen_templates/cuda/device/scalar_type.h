#pragma once

#include "codegen_templates/common/halves.h"

// What vector_type.h is to a CPU. A GPU's thread has only scalars.

namespace kn {

constexpr bool kHasFma = true;
template <class T>
constexpr bool kConvertsF16 = false;
using NativeF16 = u16;

template <class V>
using ElementOf = V;
template <class V, class U>
using Like = U;

template <class V>
constexpr bool kIsFloat = V(0.5) != V(0);

template <class V>
struct Wrapped {
  using Type = V;
};
template <>
struct Wrapped<i32> {
  using Type = u32;
};
template <>
struct Wrapped<i64> {
  using Type = u64;
};

/// NVRTC has no `-fwrapv`.
template <class V>
using Wrapping = typename Wrapped<V>::Type;

template <class To, class V>
KN_INLINE To convert(V x) {
  return static_cast<To>(x);
}

template <class V>
KN_INLINE u8 maskFor(u8 condition) {
  return condition;
}

KN_INLINE bool any(bool condition) { return condition; }

template <class F, class V, class... Rest>
KN_INLINE V eachLane(F f, V x, Rest... rest) {
  return f(x, rest...);
}

}  // namespace kn
