#pragma once

#include "codegen_templates/cpu/routines/linalg.h"
#include "codegen_templates/cpu/routines/linalg_blocks.h"

// Each routine halves its problem until it is small, which leaves nearly all the work to matrix products.

#define KN_INSTANTIATE_LINALG(T)      \
  KN_INSTANTIATE(cholesky, T);        \
  KN_INSTANTIATE(solveTriangular, T); \
  KN_INSTANTIATE(lu, T)

namespace kn::linalg {

/// c -= a^T a on and above the diagonal, and on some of what lies below it.
template <class T>
static void subtractGram(const Resources& with, i64 n, i64 k, Matrix<const T> a, Matrix<T> c) {
  if (n <= 8 * kLeafOrder) return subtractProduct<T>(with, n, n, k, a.transposed(), a, c);
  const i64 half = firstHalf(n);
  subtractGram(with, half, k, a, c);
  subtractProduct<T>(with, half, n - half, k, a.transposed(), a.from(0, half), c.from(0, half));
  subtractGram(with, n - half, k, a.from(0, half), c.from(half, half));
}

/// Replaces the upper triangle by the U of U^T U. Its solves run along rows, as those of L would not.
template <class T>
static void factorUpper(const Resources& with, i64 n, Matrix<T> a) {
  if (n <= kLeafOrder) {
    KN_ROLLED
    for (i64 i = 0; i < n; ++i) {
      KN_ROLLED
      for (i64 j = i; j < n; ++j) {
        T rest = a(i, j);
        KN_ROLLED
        for (i64 k = 0; k < i; ++k) rest = fma(-a(k, i), a(k, j), rest);
        a(i, j) = i == j ? sqrt(radicandOf(rest)) : rest / a(i, i);
      }
    }
    return;
  }
  const i64 half = firstHalf(n);
  factorUpper(with, half, a);
  solveInPlace<T>(with, half, n - half, a.transposed(), true, Diagonal::Stored, a.from(0, half));
  subtractGram<T>(with, n - half, half, a.from(0, half), a.from(half, half));
  factorUpper(with, n - half, a.from(half, half));
}

/// Moves what is below the diagonal of `from` to above that of `to`, and leaves zeros below.
template <class T>
KN_INLINE void reflect(i64 n, Matrix<const T> from, Matrix<T> to) {
  KN_ROLLED
  for (i64 band = 0; band < n; band += kLeafOrder) {
    KN_ROLLED
    for (i64 j = band; j < n; ++j) {
      KN_ROLLED
      for (i64 i = band; i < minimum(band + kLeafOrder, j + 1); ++i) {
        const T value = from(j, i);
        to(j, i) = 0;
        to(i, j) = value;
      }
    }
  }
}

template <class T>
struct Elimination {
  i64 n;
  Matrix<T> a;
  i64* rows;
  T sign;
};

template <class T>
KN_INLINE void exchangeRows(Elimination<T>& e, i64 first, i64 second) {
  constexpr int N = kLanes<T>;
  T* const a = &e.a(first, 0);
  T* const b = &e.a(second, 0);
  KN_ROLLED
  for (i64 i = 0; i < e.n; i += N) {
    const Vec<T, N> old = loadFirst<N>(a + i, e.n - i);
    storeFirst(a + i, loadFirst<N>(b + i, e.n - i), e.n - i);
    storeFirst(b + i, old, e.n - i);
  }
  const i64 row = e.rows[first];
  e.rows[first] = e.rows[second];
  e.rows[second] = row;
  e.sign = -e.sign;
}

/// Each column is brought up to date as its pivot is sought. A zero pivot divides nothing, so that the
/// determinant is 0.
template <class T>
KN_INLINE void eliminateLeaf(Elimination<T>& e, i64 begin, i64 end) {
  const Matrix<T> a = {e.a.data, e.n, 1};
  KN_ROLLED
  for (i64 column = begin; column < end; ++column) {
    i64 pivot = column;
    T largest = 0;
    KN_ROLLED
    for (i64 i = begin; i < e.n; ++i) {
      T rest = a(i, column);
      KN_ROLLED
      for (i64 j = begin; j < minimum(i, column); ++j) rest = fma(-a(i, j), a(j, column), rest);
      a(i, column) = rest;
      if (i == column || (i > column && abs(rest) > largest)) {
        pivot = i;
        largest = abs(rest);
      }
    }
    if (pivot != column) exchangeRows(e, column, pivot);
    const T divisor = largest == 0 ? 1 : a(column, column);
    KN_ROLLED
    for (i64 i = column + 1; i < e.n; ++i) a(i, column) /= divisor;
  }
}

/// Factors the columns from `begin` to `end`, to which all earlier ones have been applied.
template <class T>
static void eliminate(const Resources& with, Elimination<T>& e, i64 begin, i64 end) {
  if (end - begin <= kLeafOrder) return eliminateLeaf(e, begin, end);
  if (end - begin > 16 * kLeafOrder && isInterrupted(with.team)) return;
  const i64 middle = begin + firstHalf(end - begin);
  eliminate(with, e, begin, middle);
  const Matrix<T> upper = e.a.from(begin, middle);
  solveInPlace<T>(with, middle - begin, end - middle, e.a.from(begin, begin), true, Diagonal::Unit, upper);
  subtractProduct<T>(with, e.n - middle, end - middle, middle - begin, e.a.from(middle, begin), upper,
                     e.a.from(middle, middle));
  eliminate(with, e, middle, end);
}

/// For systems of order n with k right sides.
template <class T, class F>
KN_INLINE void forEachSystem(Team team, i64 batch, i64 n, i64 k, void* scratch, F f) {
  const i64 packingBytes = linalgScratchBytes<i64>(n, k, 1, sizeof(T));
  forEachMatrix(team, batch, n, k, scratch, packingBytes,
                [&](i64 i, int /*worker*/, const Resources& with) { f(i, with); });
}

}  // namespace kn::linalg

namespace kn {
inline namespace KN_TARGET {

template <class T>
void cholesky(Team team, i64 batch, i64 n, const T* a, T* factor, void* scratch) {
  using namespace linalg;
  forEachSystem<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    const Matrix<T> result = {factor + i * n * n, n, 1};
    reflect<T>(n, {a + i * n * n, n, 1}, result);
    factorUpper(with, n, result);
    reflect<T>(n, result.transposed(), result.transposed());
  });
}

template <class T>
void solveTriangular(Team team, i64 batch, i64 n, i64 k, Matrix<const T> a, i64 batchStride, bool lower,
                     const T* b, T* x, void* scratch) {
  using namespace linalg;
  if (n == 0 || k == 0) return;
  // Right sides are independent, so wide ones are solved as more matrices, each of which fits the cache
  // better.
  constexpr i64 kMost = kThresholds.solveColumns;
  const i64 width = k < kMost / 2 ? k : roundUp(ceilDiv(k, roundUp(ceilDiv(k, kMost), 2)), kMost / 8);
  const i64 slices = ceilDiv(k, width);
  forEachSystem<T>(team, batch * slices, n, width, scratch, [=](i64 task, const Resources& with) {
    const i64 matrix = task / slices;
    const i64 column = task % slices * width;
    const i64 columns = minimum(width, k - column);
    const i64 first = matrix * n * k + column;
    if (slices == 1) {
      copy(b + first, x + first, n * k);
    } else {
      KN_ROLLED
      for (i64 row = 0; row < n; ++row) copy(b + first + row * k, x + first + row * k, columns);
    }
    solveInPlace<T>(with, n, columns, {a.data + matrix * batchStride, a.rowStride, a.columnStride}, lower,
                    Diagonal::Stored, {x + first, k, 1});
  });
}

template <class T>
void lu(Team team, i64 batch, i64 n, const T* a, T* factors, i64* rows, T* sign, void* scratch) {
  using namespace linalg;
  forEachSystem<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    Elimination<T> e = {n, {factors + i * n * n, n, 1}, rows + i * n, 1};
    copy(a + i * n * n, e.a.data, n * n);
    KN_ROLLED
    for (i64 row = 0; row < n; ++row) e.rows[row] = row;
    eliminate(with, e, 0, n);
    sign[i] = e.sign;
  });
}

}  // namespace KN_TARGET
}  // namespace kn
