#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/cpu/vector.h"

// Factorizations and solves of small matrices, in place. V is a scalar, or a vector with a matrix in each
// lane. Every form takes an element's terms in the same order, so the choice between them changes no bit.

namespace kn::linalg {

enum class Diagonal : u8 { Stored, Unit };

/// Calls `finish(i, y[i] - a[i, :] x)` for some rows from `first` on. `x` and `y` are columns.
template <int kRows, class V, class Finish>
KN_INLINE void subtractFromRows(i64 first, i64 terms, Matrix<const V> a, Matrix<const V> x, Matrix<const V> y,
                                Finish finish) {
  V rests[kRows];
  KN_UNROLLED
  for (int i = 0; i < kRows; ++i) rests[i] = y(first + i, 0);
  KN_ROLLED
  for (i64 k = 0; k < terms; ++k) {
    KN_UNROLLED
    for (int i = 0; i < kRows; ++i) rests[i] = fma(V(-a(first + i, k)), x(k, 0), rests[i]);
  }
  KN_UNROLLED
  for (int i = 0; i < kRows; ++i) finish(first + i, rests[i]);
}

/// The same for all rows in order, with several sums under way.
template <class V, class Finish>
KN_INLINE void subtractSums(i64 rows, i64 terms, Matrix<const V> a, Matrix<const V> x, Matrix<const V> y,
                            Finish finish) {
  i64 row = 0;
  KN_ROLLED
  for (; row + 4 <= rows; row += 4) subtractFromRows<4>(row, terms, a, x, y, finish);
  if (rows & 2) subtractFromRows<2>(row, terms, a, x, y, finish);
  if (rows & 1) subtractFromRows<1>(rows - 1, terms, a, x, y, finish);
}

/// Replaces the lower triangle by its Cholesky factor, and the rest by zeros.
template <class V>
[[gnu::noinline]] static void factorUnblocked(i64 n, V* data, i64 rowStride) {
  const Matrix<V> a = {data, rowStride, 1};
  KN_ROLLED
  for (i64 j = 0; j < n; ++j) {
    const Matrix<V> row = a.from(j, 0).transposed();
    V scale = 0;
    subtractFromRows<1, V>(j, j, a, row, a.from(0, j), [&](i64, V rest) {
      a(j, j) = sqrt(radicandOf(rest));
      scale = V(1) / a(j, j);
    });
    subtractSums<V>(n - j - 1, j, a.from(j + 1, 0), row, a.from(j + 1, j), [&](i64 i, V rest) {
      a(j + 1 + i, j) = rest * scale;
      a(j, j + 1 + i) = 0;
    });
  }
}

/// Replaces the lower triangle of `z` by the whole of what `choleskyAdjoint` makes of it.
template <class V>
[[gnu::noinline]] static void adjointUnblocked(i64 n, const V* factor, V* data, i64 rowStride) {
  const Matrix<const V> l = {factor, rowStride, 1};
  const Matrix<V> z = {data, rowStride, 1};
  KN_ROLLED
  for (i64 j = n - 1; j >= 0; --j) {
    const i64 next = j + 1;
    const V scale = V(1) / l(j, j);
    subtractSums<V>(n - next, n - next, z.from(next, next), l.from(next, j), z.from(next, j),
                    [&](i64 i, V rest) { z(next + i, j) = z(j, next + i) = rest * scale; });
    subtractFromRows<1, V>(j, n - next, z.from(0, next), l.from(next, j), z.from(0, j),
                           [&](i64, V rest) { z(j, j) = rest * scale; });
  }
}

/// An upper triangular system is a lower one, read backwards.
template <class V>
KN_INLINE void makeLower(i64 n, bool lower, Matrix<const V>& a, Matrix<V>& x) {
  if (lower) return;
  a = {&a(n - 1, n - 1), -a.rowStride, -a.columnStride};
  x = {&x(n - 1, 0), -x.rowStride, 1};
}

/// Replaces x[n, k] by the solution of a lower triangular system.
template <class V>
KN_INLINE void substituteElements(i64 n, i64 k, Matrix<const V> a, Diagonal diagonal, Matrix<V> x) {
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    const V divisor = diagonal == Diagonal::Unit ? V(1) : a(i, i);
    subtractSums<V>(k, i, x.transposed(), a.from(i, 0).transposed(), x.from(i, 0).transposed(),
                    [&](i64 column, V rest) { x(i, column) = rest / divisor; });
  }
}

/// The same for up to N columns of one matrix, with vectors along its rows.
template <int N, class T>
KN_INLINE void substituteRows(i64 n, i64 k, Matrix<const T> a, Diagonal diagonal, Matrix<T> x) {
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    Vec<T, N> rest = loadFirst<N>(&x(i, 0), k);
    KN_ROLLED
    for (i64 j = 0; j < i; ++j) rest = fma(-loadFirst<N>(&x(j, 0), k), splat<N>(a(i, j)), rest);
    storeFirst(&x(i, 0), diagonal == Diagonal::Unit ? rest : rest / a(i, i), k);
  }
}

/// Replaces x[n, k] by the solution of one triangular system.
template <class T>
[[gnu::noinline]] static void substitute(i64 n, i64 k, Matrix<const T> a, bool lower, Diagonal diagonal,
                                         Matrix<T> x) {
  constexpr int N = kLanes<T>;
  makeLower(n, lower, a, x);
  if (k == 1) return substituteElements(n, 1, a, diagonal, x);
  i64 column = 0;
  KN_ROLLED
  for (; column + 4 * N <= k; column += 4 * N)
    substituteRows<4 * N>(n, 4 * N, a, diagonal, x.from(0, column));
  KN_ROLLED
  for (; column + N <= k; column += N) substituteRows<N>(n, N, a, diagonal, x.from(0, column));
  if (column < k) substituteRows<N>(n, k - column, a, diagonal, x.from(0, column));
}

}  // namespace kn::linalg
