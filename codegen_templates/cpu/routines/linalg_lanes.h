#pragma once

#include "codegen_templates/cpu/routines/linalg_blocks.h"
#include "codegen_templates/cpu/routines/transposition.h"

// Batches of small matrices, with one in each lane of a vector.

namespace kn::linalg {

KN_INLINE bool suitsLanes(i64 batch, i64 n) { return batch > 1 && n <= kUnblockedOrder; }

/// N matrices of a batch, and the memory in which they are worked on. Spare lanes repeat the last matrix.
template <class T, int N>
struct LaneGroup {
  using V = Vec<T, N>;

  i64 first;
  i64 count;  // Each of the hardware's vectors has at least one.
  V* unused;

  [[gnu::always_inline]] V* take(i64 size) { return (unused += size) - size; }

  /// The first `size` elements of each matrix.
  [[gnu::always_inline]] V* read(const T* batch, i64 size, i64 stride) {
    V* const lanes = take(size);
    transpose(count, size, batch + first * stride, stride, reinterpret_cast<T*>(lanes), N, RowEnds::Padded);
    return lanes;
  }

  [[gnu::always_inline]] void write(const V* lanes, T* batch, i64 size) const {
    transpose(size, count, reinterpret_cast<const T*>(lanes), N, batch + first * size, size);
  }
};

/// Calls `f(group)` for a batch of systems a[n, n], b[n, k]. The smallest mostly wait for roots and
/// divisions, so two vectors of them go abreast.
template <class T, class F>
KN_INLINE void forEachLaneGroup(Team team, i64 batch, i64 n, i64 k, void* scratch, F f) {
  constexpr int N = kLanes<T>;
  const i64 vectors = n <= kThresholds.maxPairedOrder ? 2 : 1;
  const i64 groups = ceilDiv(batch, vectors * N), bytes = scratch::laneBytes(n, k);
  const i64 work = vectors * n * (n + k + 8) * (n / 4 + 3);
  parallelFor(teamFor(team, groups, work), groups, [&](i64 group, int worker) {
    if (isInterrupted(team, group, kMatricesPerPoll)) return;
    const i64 first = group * vectors * N, count = minimum(batch - first, vectors * N);
    void* const room = __builtin_align_up(static_cast<u8*>(scratch) + worker * bytes, 2 * kCacheLine);
    if (count > N) return f(LaneGroup<T, 2 * N>{first, count, static_cast<Vec<T, 2 * N>*>(room)});
    f(LaneGroup<T, N>{first, count, static_cast<Vec<T, N>*>(room)});
  });
}

template <class V, class Mask>
KN_INLINE void exchangeWhere(Mask mask, V& a, V& b) {
  const V old = a;
  a = mask ? b : old;
  b = mask ? old : b;
}

/// Crout's form of `lu`. The numbers of the rows are kept as floats. Gives the permutations' signs.
template <class V>
KN_INLINE V eliminateInLanes(i64 n, V* data, V* rows) {
  const auto number = [](i64 i) { return V(static_cast<ElementOf<V>>(i)); };
  const Matrix<V> a = {data, n, 1}, columns = a.transposed();
  V sign = 1;
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) rows[i] = number(i);
  KN_ROLLED
  for (i64 j = 0; j < n; ++j) {
    subtractSums<V>(n - j, j, a.from(j, 0), a.from(0, j), a.from(j, j),
                    [&](i64 i, V rest) { a(j + i, j) = rest; });
    V pivot = number(j), largest = abs(a(j, j));
    KN_ROLLED
    for (i64 i = j + 1; i < n; ++i) {
      const auto isLarger = abs(a(i, j)) > largest;
      pivot = isLarger ? number(i) : pivot;
      largest = isLarger ? abs(a(i, j)) : largest;
    }
    sign = pivot == number(j) ? sign : -sign;
    KN_ROLLED
    for (i64 i = j + 1; i < n; ++i) {
      const auto isPivot = pivot == number(i);
      if (!any(isPivot)) continue;
      exchangeWhere(isPivot, rows[j], rows[i]);
      KN_ROLLED
      for (i64 column = 0; column < n; ++column) exchangeWhere(isPivot, a(j, column), a(i, column));
    }
    const V divisor = largest == V(0) ? V(1) : a(j, j);
    subtractSums<V>(n - j - 1, j, columns.from(j + 1, 0), columns.from(0, j), columns.from(j + 1, j),
                    [&](i64 i, V rest) {
                      a(j, j + 1 + i) = rest;
                      a(j + 1 + i, j) /= divisor;
                    });
  }
  return sign;
}

}  // namespace kn::linalg
