#pragma once

#include "codegen_templates/cpu/thread_pool.h"
#include "codegen_templates/cpu/vector.h"

// Inclusive running sums and products along the middle axis of x[outer, n, inner]. `y` may be `x`.

namespace kn {
namespace running {

template <class T>
struct Sum {
  using Type = T;
};

template <>
struct Sum<f32> {
  using Type = f64;
};

/// Keeps the totals of N neighbouring columns in registers, `count` of which exist.
template <class Total, int N, class T, class Combine>
KN_INLINE void scanColumns(const T* x, T* y, i64 n, i64 step, i64 count, Combine combine) {
  auto total = convert<Total>(loadFirst<N>(x, count));
  for (i64 i = 1;; ++i) {
    storeFirst(y + (i - 1) * step, convert<T>(total), count);
    if (i == n) return;
    total = combine(total, convert<Total>(loadFirst<N>(x + i * step, count)));
  }
}

/// Each running total waits for the last, so several rows are taken abreast. Spare ones repeat the last row.
template <class Total, int kRows, class T, class Combine>
KN_INLINE void scanRows(const T* x, T* y, i64 rows, i64 n, i64 step, Combine combine) {
  i64 starts[kRows];
  Total totals[kRows];
  KN_UNROLLED
  for (int row = 0; row < kRows; ++row) totals[row] = x[starts[row] = minimum(row, rows - 1) * n];
  KN_ROLLED
  for (i64 i = 1;; ++i) {
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row) y[starts[row] + (i - 1) * step] = static_cast<T>(totals[row]);
    if (i == n) return;
    KN_UNROLLED
    for (int row = 0; row < kRows; ++row)
      totals[row] = combine(totals[row], static_cast<Total>(x[starts[row] + i * step]));
  }
}

template <class Total, class T, class Combine>
static void scan(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y, Combine combine) {
  if (n == 0) return;
  constexpr int kColumns = 16, kRows = 4;
  const i64 step = reverse ? -inner : inner, start = reverse ? (n - 1) * inner : 0;
  if (inner == 1 && outer == 1) return scanRows<Total, 1>(x + start, y + start, 1, n, step, combine);
  if (inner == 1) {
    return parallelRange(team, outer, kRows, n, [=](i64 begin, i64 end) {
      for (i64 row = begin; row < end; row += kRows)
        scanRows<Total, kRows>(x + row * n + start, y + row * n + start, end - row, n, step, combine);
    });
  }
  const i64 blocks = ceilDiv(inner, kColumns);
  parallelRange(team, outer * blocks, 1, 4 * n, [=](i64 begin, i64 end) {
    for (i64 i = begin; i < end; ++i) {
      const i64 column = i % blocks * kColumns;
      const i64 first = i / blocks * n * inner + start + column;
      scanColumns<Total, kColumns>(x + first, y + first, n, step, inner - column, combine);
    }
  });
}

}  // namespace running

/// Floats are summed in f64.
template <class T>
KN_INLINE void cumulativeSum(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  running::scan<typename running::Sum<T>::Type>(team, outer, n, inner, reverse, x, y,
                                                [](auto a, auto b) { return a + b; });
}

template <class T>
KN_INLINE void cumulativeProduct(Team team, i64 outer, i64 n, i64 inner, bool reverse, const T* x, T* y) {
  running::scan<T>(team, outer, n, inner, reverse, x, y, [](auto a, auto b) { return a * b; });
}

}  // namespace kn
