#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/common/matrix.h"
#include "codegen_templates/cuda/device/threads.h"

namespace kn {
namespace tiles {

/// Neighbouring threads read along whichever axis is dense. What lies outside the matrix is zero.
template <class T, class Tile, class Element>
KN_INLINE void stage(Tile& tile, Matrix<const Element> matrix, i64 rows, i64 columns) {
  const int slow = threadIdx.x / kProductTile;
  const int fast = threadIdx.x % kProductTile;
  const int row = matrix.rowStride == 1 ? fast : slow;
  const int column = matrix.rowStride == 1 ? slow : fast;
  tile[row][column] = row < rows && column < columns ? cast<T>(matrix(row, column)) : T{0};
}

}  // namespace tiles

/// This thread's element of the first tile of a[m, k] b[k, n]. Every thread of the block must reach it.
/// The operands may be narrower than T.
template <class T, class A, class B>
KN_INLINE T productElement(i64 m, i64 n, i64 k, Matrix<const A> a, Matrix<const B> b) {
  // The spare column spreads a tile's columns over the banks.
  __shared__ T left[kProductTile][kProductTile + 1];
  __shared__ T right[kProductTile][kProductTile + 1];
  T sum = 0;
  for (i64 start = 0; start < k; start += kProductTile) {
    tiles::stage<T>(left, a.from(0, start), m, k - start);
    tiles::stage<T>(right, b.from(start, 0), k - start, n);
    barrier();
    KN_UNROLLED
    for (int i = 0; i < kProductTile; ++i) {
      const T x = left[threadIdx.x / kProductTile][i], y = right[i][threadIdx.x % kProductTile];
      if constexpr (kIsFloat<T>) {
        sum = fma(x, y, sum);
      } else {
        sum = add(sum, x * y);
      }
    }
    barrier();
  }
  return sum;
}

/// Where the matrices of a batch with two axes start.
struct BatchStrides {
  i64 outer;
  i64 inner;
};

/// Makes the plain products in `c` guarded ones, by summing their NaNs again.
template <class T, class A, class B>
KN_INLINE void guardProducts(Team team, i64 outer, i64 inner, i64 m, i64 n, i64 k, Matrix<const A> a,
                             BatchStrides aStrides, Matrix<const B> b, BatchStrides bStrides, Matrix<T> c,
                             BatchStrides cStrides, Guards guards) {
  for (i64 i = team.thread(); i < outer * inner * m * n; i += team.threads()) {
    const i64 batch = i / n / m;
    const auto pick = [=](auto matrix, BatchStrides strides) {
      matrix.data += batch / inner * strides.outer + batch % inner * strides.inner;
      return matrix;
    };
    const i64 row = i / n % m;
    const i64 column = i % n;
    T& element = pick(c, cStrides)(row, column);
    if (!isNan(element)) continue;
    const Matrix<const A> left = pick(a, aStrides);
    const Matrix<const B> right = pick(b, bStrides);
    f64 sum = 0;
    for (i64 term = 0; term < k; ++term)
      sum += guards.term(cast<T>(left(row, term)), cast<T>(right(term, column)));
    element = static_cast<T>(sum);
  }
}

}  // namespace kn
