#pragma once

#include "codegen_templates/cpu/routines/matmul_parts.h"

// Products with a result too narrow to fill vectors, which run along k instead. The rows of `a` are
// contiguous, and each is read once. Here `c` may have any strides.

namespace kn::product {

constexpr int kDotRows = 4;
constexpr int kMaxDotColumns = 4;
/// So many columns have their sums in registers together.
constexpr int kDotColumns = kVectorRegisters / 8;

/// The first kColumns columns of up to kDotRows rows, which are `spacing` rows apart.
template <int kColumns, class T, class A>
KN_INLINE void multiplyDots(const Product<T, A, T>& p, i64 spacing) {
  constexpr int N = kLanes<T>;
  constexpr int kSteps = minimum(kCacheLine / (N * sizeof(A)), 2);  // Between prefetches.
  const A* rows[kDotRows];
  KN_UNROLLED
  for (int i = 0; i < kDotRows; ++i) rows[i] = &p.a(i * spacing < p.m ? i * spacing : 0, 0);
  Vec<T, N> sums[kDotRows][kColumns] = {};
  const auto addTerms = [&](i64 k, auto loadTerms) __attribute__((always_inline)) {
    Vec<T, N> columns[kColumns];
    KN_UNROLLED
    for (int j = 0; j < kColumns; ++j) columns[j] = loadTerms(p.b.data + j * p.b.columnStride + k);
    KN_UNROLLED
    for (int i = 0; i < kDotRows; ++i) {
      const Vec<T, N> row = loadTerms(rows[i] + k);
      KN_UNROLLED
      for (int j = 0; j < kColumns; ++j) sums[i][j] = multiplyAdd(row, columns[j], sums[i][j]);
    }
  };
  constexpr i64 kAhead = kStreamAhead / sizeof(A);
  const i64 gap = p.a.rowStride - p.k;
  i64 k = 0;
  KN_ROLLED
  for (; k + kSteps * N <= p.k; k += kSteps * N) {
    const i64 ahead = k + kAhead + (k + kAhead < p.k ? 0 : gap);
    KN_UNROLLED
    for (const A* row : rows) __builtin_prefetch(row + ahead);
    KN_UNROLLED
    for (int step = 0; step < kSteps; ++step)
      addTerms(k + step * N, [](auto* from) { return loadAs<T>(from); });
  }
  KN_ROLLED
  for (; k < p.k; k += N) addTerms(k, [&](auto* from) { return loadFirstAs<T>(from, p.k - k); });
  KN_UNROLLED
  for (int i = 0; i < kDotRows; ++i) {
    if (i * spacing >= p.m) break;
    KN_UNROLLED
    for (int j = 0; j < kColumns; ++j) {
      T& result = p.c(i * spacing, j);
      result = combined(p.write, p.write == Write::Set ? T{} : result, reduceSum(sums[i][j]));
    }
  }
}

/// For contiguous columns of `b`. The rows are kDotRows streams.
template <class T, class A>
[[gnu::noinline]] static void streamDots(const Product<T, A, T>& p) {
  const i64 spacing = ceilDiv(p.m, kDotRows);
  KN_ROLLED
  for (i64 row = 0; row < spacing; ++row) {
    const auto from = [&](i64 column) { return partOf(rowsOf(p, row, p.m), column, p.n - column, 0, p.k); };
    i64 column = 0;
    if constexpr (kDotColumns > 2) {
      KN_ROLLED
      for (; column + kDotColumns <= p.n; column += kDotColumns)
        multiplyDots<kDotColumns>(from(column), spacing);
    }
    KN_ROLLED
    for (; column + 2 <= p.n; column += 2) multiplyDots<2>(from(column), spacing);
    if (column < p.n) multiplyDots<1>(from(column), spacing);
  }
}

/// The same for any `b`, of which it copies a few columns at a time.
template <class T, class A, class B>
[[gnu::noinline]] static void streamDotsOfCopies(const Product<T, A, B>& whole) {
  constexpr i64 kDepth = kThresholds.dotBytes / sizeof(T);
  alignas(kCacheLine) T columns[kMaxDotColumns][kDepth];
  KN_ROLLED
  for (i64 first = 0; first < whole.n; first += kMaxDotColumns) {
    const Product<T, A, B> p = partOf(whole, first, minimum(whole.n - first, kMaxDotColumns), 0, kDepth);
    KN_ROLLED
    for (i64 column = 0; column < p.n; ++column) {
      KN_ROLLED
      for (i64 k = 0; k < p.k; ++k) columns[column][k] = cast<T>(p.b(k, column));
    }
    streamDots<T, A>({p.m, p.n, p.k, p.a, {columns[0], 1, kDepth}, p.c, p.write});
  }
}

template <class T, class A, class B>
KN_INLINE void multiplyByDots(Team team, const Product<T, A, B>& whole) {
  const bool copies = !__is_same(B, T) || whole.b.rowStride != 1;
  // Shorter sums are more accurate, but longer ones break the streams less often.
  const bool streams = whole.m > kDotRows && isFar(whole.m, whole.k);
  const i64 depth = kThresholds.dotBytes / sizeof(T) * (streams && !copies ? 4 : 1);
  const i64 workPerRow = maximum(whole.n * whole.k / 8, fetchCycles<A>(whole.k));
  parallelRange(streams ? team : teamOf(team, whole), whole.m, kDotRows, workPerRow, [&](i64 begin, i64 end) {
    KN_ROLLED
    for (i64 term = 0; term < whole.k; term += depth) {
      const Product<T, A, B> p = partOf(rowsOf(whole, begin, end - begin), 0, whole.n, term, depth);
      if (copies) {
        streamDotsOfCopies(p);
      } else if constexpr (__is_same(B, T)) {
        streamDots(p);
      }
    }
  });
}

}  // namespace kn::product
