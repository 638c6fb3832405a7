#pragma once

#include "codegen_templates/common/halves.h"

namespace kn {

#if defined(__AVX512BW__) && defined(__AVX512VL__) && defined(__AVX512DQ__)
#define KN_AVX512 1
constexpr int kVectorBytes = 64;
constexpr int kVectorRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kVectorRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorBytes = 16;
constexpr int kVectorRegisters = 16;
#endif

#if defined(__FMA__) || defined(__aarch64__)
constexpr bool kHasFma = true;
#else
constexpr bool kHasFma = false;
#endif

/// Whether the processor converts between this type and f32, as a `NativeF16`.
#if defined(__F16C__) || defined(__aarch64__)
template <class T>
constexpr bool kConvertsF16 = __is_same(T, f16);
#else
template <class T>
constexpr bool kConvertsF16 = false;
#endif
using NativeF16 = _Float16;

/// N is a power of two, whatever the hardware's width. A bool is a u8 that holds 0 or 1.
template <class T, int N>
using Vec = T __attribute__((ext_vector_type(N)));

/// How many T fill a hardware vector.
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

// Generic code calls its type V, which is a scalar or a vector. `V(1)`, comparisons and `?:` work on both.

template <class V>
struct Shape {
  using Element = V;
  template <class U>
  using With = U;
  static constexpr int kCount = 1;
};

template <class T, int N>
struct Shape<Vec<T, N>> {
  using Element = T;
  template <class U>
  using With = Vec<U, N>;
  static constexpr int kCount = N;
};

template <class V>
using ElementOf = typename Shape<V>::Element;

/// V with elements of type U.
template <class V, class U>
using Like = typename Shape<V>::template With<U>;

template <class V>
constexpr bool kIsScalar = __is_same(V, ElementOf<V>);
template <class V>
constexpr bool kIsFloat = __is_floating_point(ElementOf<V>);

/// The type in which arithmetic on V wraps round. Generated code is compiled with `-fwrapv`.
template <class V>
using Wrapping = V;

/// Bools as the condition of a `?:` between two V. A scalar may also choose between vectors.
template <class V, class Condition>
KN_INLINE auto maskFor(Condition condition) {
  if constexpr (kIsScalar<Condition>) {
    return condition != 0;
  } else {
    return __builtin_convertvector(condition != u8{0}, decltype(V() == V()));
  }
}

/// Converts each element as `static_cast` does.
template <class To, class V>
KN_INLINE Like<V, To> convert(V x) {
  if constexpr (kIsScalar<V>) {
    return static_cast<To>(x);
  } else {
    return __builtin_convertvector(x, Like<V, To>);
  }
}

template <int N, class T>
KN_INLINE Vec<T, N> splat(T x) {
  return Vec<T, N>(x);
}

template <class Int, Int... kIndex>
struct LaneIndices {
  template <class T>
  static constexpr Vec<T, sizeof...(kIndex)> kValues = {static_cast<T>(kIndex)...};

  template <int kFirst, int kStep, class V>
  KN_INLINE auto pick(V a, V b) {
    return __builtin_shufflevector(a, b, (kFirst + kStep * kIndex)...);
  }

  /// Within each group of kGroup lanes, alternates those of `a` and `b`, starting from lane kFirst of the
  /// group.
  template <int kGroup, int kFirst, class V>
  KN_INLINE V interleave(V a, V b) {
    return __builtin_shufflevector(
        a, b, (kIndex / kGroup * kGroup + kFirst + kIndex % kGroup / 2 + kIndex % 2 * sizeof...(kIndex))...);
  }
};

template <int N>
using Lanes = __make_integer_seq<LaneIndices, int, N>;

/// N lanes of `a` followed by `b`: those at kFirst, kFirst + kStep, and so on.
template <int N, int kFirst = 0, int kStep = 1, class T, int M>
KN_INLINE Vec<T, N> pick(Vec<T, M> a, Vec<T, M> b = {}) {
  return Lanes<N>::template pick<kFirst, kStep>(a, b);
}

/// Whether a comparison holds in any lane.
template <class Mask>
KN_INLINE bool any(Mask mask) {
  if constexpr (kIsScalar<Mask>) {
    return mask;
  } else {
    return __builtin_reduce_or(mask) != 0;
  }
}

/// Applies a scalar function lane by lane.
template <class F, class V, class... Rest>
KN_INLINE V eachLane(F f, V x, Rest... rest) {
  if constexpr (kIsScalar<V>) {
    return f(x, rest...);
  } else {
    KN_ROLLED
    for (int lane = 0; lane < Shape<V>::kCount; ++lane) x[lane] = f(x[lane], rest[lane]...);
    return x;
  }
}

}  // namespace kn
