#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/cuda/device/crews.h"

// The routines of the CPU's linalg.h, with one block for each matrix, or for each strip of a right-hand side.

namespace kn {

template <class T>
static void cholesky(Team team, i64 batch, i64 n, const T* a, T* factor) {
  for (i64 matrix = team.block; matrix < batch; matrix += team.blocks) {
    const Matrix<const T> given = {a + matrix * n * n, n, 1};
    const Matrix<T> f = {factor + matrix * n * n, n, 1};
    forEachElement(n, n, [&](i64 i, i64 j) { f(i, j) = j <= i ? given(i, j) : T{0}; });
    for (i64 j = 0; j < n; ++j) {
      const Matrix<T> rest = f.from(j, j);
      const T root = sqrt(radicandOf(rest(0, 0)));
      barrier();
      forEachElement(n - j, 1, [&](i64 i, i64) { rest(i, 0) = i == 0 ? root : rest(i, 0) / root; });
      forEachElement(n - j, n - j, [&](i64 i, i64 k) {
        if (k > 0 && k <= i) rest(i, k) = fma(-rest(i, 0), rest(k, 0), rest(i, k));
      });
    }
  }
}

template <class T>
static void solveTriangular(Team team, i64 batch, i64 n, i64 k, Matrix<const T> a, i64 batchStride,
                            bool lower, const T* b, T* x) {
  const i64 strips = ceilDiv(k, kWarpThreads);
  for (i64 task = team.block; task < batch * strips; task += team.blocks) {
    const i64 firstColumn = task % strips * kWarpThreads;
    const i64 columns = minimum(k - firstColumn, kWarpThreads);
    const i64 start = task / strips * n * k + firstColumn;
    const Matrix<const T> triangle = {a.data + task / strips * batchStride, a.rowStride, a.columnStride};
    const Matrix<T> strip = {x + start, k, 1};
    forEachElement(n, columns, [&](i64 i, i64 j) { strip(i, j) = b[start + i * k + j]; });
    for (i64 step = 0; step < n; ++step) {
      const i64 row = lower ? step : n - 1 - step;
      forEachElement(1, columns, [&](i64, i64 j) { strip(row, j) /= triangle(row, row); });
      forEachElement(n - 1 - step, columns, [&](i64 other, i64 j) {
        const i64 i = lower ? row + 1 + other : other;
        strip(i, j) = fma(-triangle(i, row), strip(row, j), strip(i, j));
      });
    }
  }
}

/// The first row of `rest` whose leading element is largest in magnitude.
template <class T>
KN_INLINE i64 findPivot(Matrix<T> rest, i64 rows) {
  T largest = -1;
  i64 pivot = 0;
  for (i64 i = threadIndex(); i < rows; i += kBlockThreads) {
    if (abs(rest(i, 0)) > largest) largest = abs(rest(i, 0)), pivot = i;
  }
  const bool hasIt = largest == reduceMax<kBlockThreads>(largest);
  return reduceMin<kBlockThreads>(hasIt ? pivot : rows);
}

template <class T>
KN_INLINE void exchange(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class T>
static void lu(Team team, i64 batch, i64 n, const T* a, T* factors, i64* rows, T* sign) {
  for (i64 matrix = team.block; matrix < batch; matrix += team.blocks) {
    const Matrix<T> f = {factors + matrix * n * n, n, 1};
    i64* order = rows + matrix * n;
    forEachElement(n, n, [&](i64 i, i64 j) { f(i, j) = a[(matrix * n + i) * n + j]; });
    forEachElement(n, 1, [&](i64 i, i64) { order[i] = i; });
    T parity = 1;
    for (i64 k = 0; k < n; ++k) {
      const Matrix<T> rest = f.from(k, k);
      const i64 pivot = k + findPivot(rest, n - k);
      if (pivot != k) {
        parity = -parity;
        if (threadIndex() == 0) exchange(order[k], order[pivot]);
        forEachElement(n, 1, [&](i64 j, i64) { exchange(f(k, j), f(pivot, j)); });
      }
      forEachElement(n - k - 1, 1, [&](i64 i, i64) {
        if (rest(0, 0) != 0) rest(i + 1, 0) /= rest(0, 0);
      });
      forEachElement(n - k - 1, n - k - 1, [&](i64 i, i64 j) {
        rest(i + 1, j + 1) = fma(-rest(i + 1, 0), rest(0, j + 1), rest(i + 1, j + 1));
      });
    }
    if (threadIndex() == 0) sign[matrix] = parity;
  }
}

}  // namespace kn
