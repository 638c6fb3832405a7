#pragma once

#include "codegen_templates/common/elementwise.h"

// Moving vectors to and from memory, and across their lanes. Pointers need only their element's alignment. A
// `count` may be anything: lanes from it on read as zero, and their memory is not touched.

namespace kn {

template <int N, class T>
KN_INLINE Vec<T, N> load(const T* p) {
  Vec<T, N> v;
  __builtin_memcpy(&v, p, sizeof v);
  return v;
}

template <class T, int N>
KN_INLINE void store(T* p, Vec<T, N> v) {
  __builtin_memcpy(p, &v, sizeof v);
}

/// The first Count lanes, each by itself, so that a small local array can still live in registers.
template <int N, int Count, class T>
KN_INLINE Vec<T, N> loadLanes(const T* p, i64 stride) {
  return [=]<int... Lane>(LaneIndices<int, Lane...>) __attribute__((always_inline)) {
    return Vec<T, N>{(Lane < Count ? p[Lane * stride] : T{})...};
  }(Lanes<N>{});
}

template <int Count, class T, int N>
KN_INLINE void storeLanes(T* p, i64 stride, Vec<T, N> v) {
  [=]<int... Lane>(LaneIndices<int, Lane...>)
      __attribute__((always_inline)) { ((p[Lane * stride] = v[Lane]), ...); }(Lanes<Count>{});
}

/// first, first + step, and so on.
template <int N>
KN_INLINE Vec<i64, N> ramp(i64 first, i64 step) {
  return first + Lanes<N>::template kValues<i64> * step;
}

/// All ones in the first `count` lanes, as a comparison of V's gives.
template <class V>
KN_INLINE auto firstLanes(i64 count) {
  using Int = ElementOf<decltype(V{} < V{})>;
  constexpr int kCount = Shape<V>::kCount;
  if constexpr (sizeof(Int) < 4) {
    return convert<Int>(firstLanes<Like<V, i32>>(count));
  } else {
    return Lanes<kCount>::template kValues<Int> < static_cast<Int>(maximum(minimum(count, kCount), 0));
  }
}

/// `v` with `fill`, a scalar or a vector, in the lanes from `count` on.
template <class V, class Fill>
KN_INLINE V keepFirst(V v, i64 count, Fill fill) {
  return firstLanes<V>(count) ? v : V(fill);
}

namespace masked {

// `load` and `store` exist for vectors of 16 bytes up to the hardware's, where one fast instruction does it.
#if defined(KN_AVX512)
template <class T>
constexpr bool kLoads = true;
constexpr bool kStores = true;

/// The mask that `load` takes for a V: from a count of lanes, or from a bool for each.
template <class V>
KN_INLINE u64 maskOf(i64 count) {
  return __builtin_ia32_bzhi_di(~u64{0}, maximum(minimum(count, 64), 0));
}
template <class V, int N>
KN_INLINE u64 maskOf(Vec<u8, N> valid) {
  constexpr int kBits = maximum(N, 8);
  return __builtin_bit_cast(unsigned _BitInt(kBits), convert<bool>(pick<kBits>(valid)));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KN_MASKED(Element, bytes, suffix, Pointee)                                           \
  KN_INLINE auto load(const void* p, Vec<Element, bytes / sizeof(Element)> zero, u64 mask) { \
    using Raw [[maybe_unused]] = Element __attribute__((vector_size(bytes)));                \
    return __builtin_ia32_load##suffix##_mask(static_cast<const Pointee*>(p), zero, mask);   \
  }                                                                                          \
  KN_INLINE void store(void* p, Vec<Element, bytes / sizeof(Element)> v, u64 mask) {         \
    using Raw [[maybe_unused]] = Element __attribute__((vector_size(bytes)));                \
    __builtin_ia32_store##suffix##_mask(static_cast<Pointee*>(p), v, mask);                  \
  }
// NOLINTEND(bugprone-macro-parentheses)
KN_MASKED(char, 16, dquqi128, Raw)
KN_MASKED(char, 32, dquqi256, Raw)
KN_MASKED(char, 64, dquqi512, Raw)
KN_MASKED(short, 16, dquhi128, Raw)
KN_MASKED(short, 32, dquhi256, Raw)
KN_MASKED(short, 64, dquhi512, Raw)
KN_MASKED(f32, 16, ups128, Raw)
KN_MASKED(f32, 32, ups256, Raw)
KN_MASKED(f32, 64, ups512, f32)
KN_MASKED(f64, 16, upd128, Raw)
KN_MASKED(f64, 32, upd256, Raw)
KN_MASKED(f64, 64, upd512, f64)
#undef KN_MASKED
#elif defined(__AVX2__)
template <class T>
constexpr bool kLoads = sizeof(T) >= 4;
constexpr bool kStores = false;  // AVX2 has them, but AMD's take dozens of cycles.

template <class V>
KN_INLINE auto maskOf(i64 count) {
  return firstLanes<V>(count);
}
template <class V, int N>
KN_INLINE auto maskOf(Vec<u8, N> valid) {
  return maskFor<V>(valid);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KN_MASKED(Element, bytes, suffix)                                                           \
  template <class Mask>                                                                             \
  KN_INLINE auto load(const void* p, Vec<Element, (bytes) / sizeof(Element)> /*zero*/, Mask mask) { \
    using Raw = Element __attribute__((vector_size(bytes)));                                        \
    return __builtin_ia32_maskload##suffix(static_cast<const Raw*>(p), mask);                       \
  }
// NOLINTEND(bugprone-macro-parentheses)
KN_MASKED(f32, 16, ps)
KN_MASKED(f32, 32, ps256)
KN_MASKED(f64, 16, pd)
KN_MASKED(f64, 32, pd256)
#undef KN_MASKED
template <class... Unused>
void store(Unused...) = delete;
#else
template <class T>
constexpr bool kLoads = false;
constexpr bool kStores = false;
template <class V, class Lanes>
int maskOf(Lanes);
template <class... Unused>
void load(Unused...) = delete;
template <class... Unused>
void store(Unused...) = delete;
#endif

/// The same bits, as the instructions take them.
template <class T, int N>
KN_INLINE auto raw(Vec<T, N> v) {
  if constexpr (sizeof(T) == 1) {
    return __builtin_bit_cast(Vec<char, N>, v);
  } else if constexpr (sizeof(T) == 2) {
    return __builtin_bit_cast(Vec<short, N>, v);
  } else if constexpr (sizeof(T) == 4) {
    return __builtin_bit_cast(Vec<f32, N>, v);
  } else {
    return __builtin_bit_cast(Vec<f64, N>, v);
  }
}

/// For a width that the hardware has.
template <int N, class T, class Wanted>
KN_INLINE Vec<T, N> loadWhole(const T* p, Wanted wanted) {
  const auto zero = raw(Vec<T, N>{});
  return __builtin_bit_cast(Vec<T, N>, load(p, zero, maskOf<decltype(raw(Vec<T, N>{}))>(wanted)));
}

template <int N, class T>
KN_INLINE Vec<T, N> loadAnyWidth(const T* p, i64 count) {
  if constexpr (N > kLanes<T>) {
    return pick<N>(loadAnyWidth<N / 2>(p, count), loadAnyWidth<N / 2>(p + N / 2, count - N / 2));
  } else if constexpr (N * sizeof(T) < 16) {
    return pick<N>(loadAnyWidth<16 / sizeof(T)>(p, minimum(count, N)));
  } else {
    return loadWhole<N>(p, count);
  }
}

template <class T, int N>
KN_INLINE void storeAnyWidth(T* p, Vec<T, N> v, i64 count) {
  if constexpr (N > kLanes<T>) {
    storeAnyWidth(p, pick<N / 2>(v), count);
    storeAnyWidth(p + N / 2, pick<N / 2, N / 2>(v), count - N / 2);
  } else if constexpr (sizeof v < 16) {
    storeAnyWidth(p, pick<2 * N>(v), minimum(count, N));
  } else {
    store(p, raw(v), maskOf<Vec<T, N>>(count));
  }
}

}  // namespace masked

/// Moves of a half, a quarter and so on of the vector, as the bits of the count ask. With a constant count
/// these are plain moves, which unlike masked ones can be forwarded from store to load, by the compiler or
/// the processor.
namespace halves {

template <int N, class T>
KN_INLINE Vec<T, N> load(const T* p, i64 count) {
  if (count >= N) return kn::load<N>(p);
  if constexpr (N == 1) {
    return {};
  } else {
    const i64 whole = count >= N / 2 ? N / 2 : 0;
    const auto rest = load<N / 2>(p + whole, count - whole);
    return whole != 0 ? pick<N>(kn::load<N / 2>(p), rest) : pick<N>(rest);
  }
}

template <class T, int N>
KN_INLINE void store(T* p, Vec<T, N> v, i64 count) {
  if (count >= N) return kn::store(p, v);
  if constexpr (N > 1) {
    const i64 whole = count >= N / 2 ? N / 2 : 0;
    if (whole != 0) kn::store(p, pick<N / 2>(v));
    store(p + whole, whole != 0 ? pick<N / 2, N / 2>(v) : pick<N / 2>(v), count - whole);
  }
}

}  // namespace halves

template <int N, class T>
KN_INLINE Vec<T, N> loadFirst(const T* p, i64 count) {
  if constexpr (masked::kLoads<T> && N > 1) {
    if (!__builtin_constant_p(count)) return masked::loadAnyWidth<N>(p, count);
  }
  return halves::load<N>(p, count);
}

template <class T, int N>
KN_INLINE void storeFirst(T* p, Vec<T, N> v, i64 count) {
  if constexpr (masked::kStores && N > 1) {
    if (!__builtin_constant_p(count)) return masked::storeAnyWidth(p, v, count);
  }
  halves::store(p, v, count);
}

/// A last, partial vector is rare, and inlining its loop everywhere makes builds slow.
template <class T>
[[gnu::noinline]] static void copyStrided(T* to, i64 toStride, const T* from, i64 fromStride, i64 count) {
  KN_ROLLED
  for (i64 i = 0; i < count; ++i) to[i * toStride] = from[i * fromStride];
}

/// The components of points lie a short, constant stride apart, and are picked out of whole vectors.
namespace interleaved {

template <int kStride, int N, class T>
KN_INLINE Vec<T, N> load(const T* p) {
  constexpr int kLast = (N - 1) * kStride + 1 - 2 * N;  // The second load ends at the last element wanted.
  return [=]<int... Lane>(LaneIndices<int, Lane...>) __attribute__((always_inline)) {
    return __builtin_shufflevector(kn::load<2 * N>(p), kn::load<2 * N>(p + kLast),
                                   (Lane * kStride + (Lane * kStride < 2 * N ? 0 : 2 * N - kLast))...);
  }(Lanes<N>{});
}

/// Writes the vectors of memory from the `kVector`th on.
template <int kStride, int kVector = 0, class T, int N>
KN_INLINE void store(T* p, Vec<T, N> v) {
  constexpr int kWidth = minimum(N, kLanes<T>), kFirst = kVector * kWidth;
  if constexpr (kFirst < N * kStride) {
    [=]<int... Lane>(LaneIndices<int, Lane...>) __attribute__((always_inline)) {
      const Vec<T, kWidth> spread = __builtin_shufflevector(v, v, ((kFirst + Lane) / kStride)...);
      masked::store(p + kFirst, masked::raw(spread), ((u64{(kFirst + Lane) % kStride == 0} << Lane) | ...));
    }(Lanes<kWidth>{});
    store<kStride, kVector + 1>(p, v);
  }
}

}  // namespace interleaved

/// p[0], p[stride], and so on. It may read the elements between those.
template <int N, class T>
KN_INLINE Vec<T, N> loadStrided(const T* p, i64 stride, i64 count) {
  if (__builtin_constant_p(stride) && stride == 2) {
    if (!__builtin_constant_p(count) || count < N)
      return pick<N, 0, 2>(loadFirst<2 * N>(p, 2 * minimum(count, N) - 1));
    // The second load starts one element early, so that it ends at the last one wanted.
    return pick<N, 0, 2>(load<N>(p), pick<N, 1>(load<N>(p + N - 1)));
  }
  if (count < N) {
    T lanes[N] = {};
    copyStrided(lanes, 1, p, stride, count);
    return load<N>(lanes);
  }
  if (__builtin_constant_p(stride) && stride == -1) return pick<N, N - 1, -1>(load<N>(p - (N - 1)));
  if constexpr (N >= 4 && sizeof(T) >= 4) {
    if (__builtin_constant_p(stride) && stride == 3) return interleaved::load<3, N>(p);
    if (__builtin_constant_p(stride) && stride == 4) return interleaved::load<4, N>(p);
  }
  return loadLanes<N, N>(p, stride);
}

template <class T, int N>
KN_INLINE void storeStrided(T* p, i64 stride, Vec<T, N> v, i64 count) {
  if (count < N) {
    T lanes[N];
    store(lanes, v);
    copyStrided(p, stride, lanes, 1, count);
  } else if (__builtin_constant_p(stride) && stride == -1) {
    store(p - (N - 1), pick<N, N - 1, -1>(v));
  } else {
    if constexpr (masked::kStores && N >= 8 && sizeof(T) >= 4) {
      if (__builtin_constant_p(stride) && stride == 2) return interleaved::store<2>(p, v);
      if (__builtin_constant_p(stride) && stride == 3) return interleaved::store<3>(p, v);
      if (__builtin_constant_p(stride) && stride == 4) return interleaved::store<4>(p, v);
    }
    storeLanes<N>(p, stride, v);
  }
}

template <int N>
KN_INLINE Vec<i64, N> hash(Vec<i64, N> key, Vec<i64, N> counter) {
  return convert<i64>(special::hashBits(convert<u64>(key), convert<u64>(counter)));
}

/// p[offset], or zero where not `valid`.
template <class T, int N>
KN_INLINE Vec<T, N> gather(const T* p, Vec<i64, N> offsets, Vec<u8, N> valid) {
  // Redirecting the invalid lanes needs no branch, and plain loads beat AMD's gather instruction.
  static constexpr T kZero = {};
  const Vec<u64, N> addresses = select(valid, reinterpret_cast<u64>(p) + convert<u64>(offsets) * sizeof(T),
                                       splat<N>(reinterpret_cast<u64>(&kZero)));
  Vec<T, N> v = {};
  KN_UNROLLED
  for (int lane = 0; lane < N; ++lane) {
    v[lane] = *reinterpret_cast<const T*>(addresses[lane]);  // NOLINT(performance-no-int-to-ptr)
  }
  return v;
}

/// p[lane], or zero where not `valid`.
template <class T, int N>
KN_INLINE Vec<T, N> loadWhere(const T* p, Vec<u8, N> valid) {
  if constexpr (!masked::kLoads<T> || N * sizeof(T) < 16) {
    return gather(p, ramp<N>(0, 1), valid);
  } else if constexpr (N > kLanes<T>) {
    return pick<N>(loadWhere(p, pick<N / 2>(valid)), loadWhere(p + N / 2, pick<N / 2, N / 2>(valid)));
  } else {
    return masked::loadWhole<N>(p, valid);
  }
}

/// Combines the upper half with the lower until one lane is left.
template <class T, int N, class Combine>
KN_INLINE T reduceLanes(Vec<T, N> v, Combine combine) {
  if constexpr (N == 2) {
    return combine(T{v[0]}, T{v[1]});
  } else if constexpr (N == 1) {
    return v[0];
  } else {
    return reduceLanes(combine(pick<N / 2>(v), pick<N / 2, N / 2>(v)), combine);
  }
}

#define KN_REDUCE_LANES(name, operation)                                   \
  template <class T, int N>                                                \
  KN_INLINE T name(Vec<T, N> v) {                                          \
    return reduceLanes(v, [](auto a, auto b) { return operation(a, b); }); \
  }
KN_REDUCTIONS(KN_REDUCE_LANES)
#undef KN_REDUCE_LANES

/// Transposes each square of `kOrder` neighbouring lanes in as many rows.
template <int kOrder, int N, class T>
KN_INLINE void transposeSquares(Vec<T, N>* rows) {
  KN_UNROLLED
  for (int round = 1; round < kOrder; round *= 2) {
    Vec<T, N> mixed[kOrder];
    KN_UNROLLED
    for (int i = 0; i < kOrder / 2; ++i) {
      mixed[2 * i] = Lanes<N>::template interleave<kOrder, 0>(rows[i], rows[i + kOrder / 2]);
      mixed[2 * i + 1] = Lanes<N>::template interleave<kOrder, kOrder / 2>(rows[i], rows[i + kOrder / 2]);
    }
    __builtin_memcpy(rows, mixed, sizeof mixed);
  }
}

}  // namespace kn
