#pragma once

#include "codegen_templates/cpu/routines/linalg.h"
#include "codegen_templates/cpu/vector.h"

// Each routine halves its problem until it is small, which leaves nearly all the work to matrix products.

#define KN_INSTANTIATE_LINALG(T)      \
  KN_INSTANTIATE(cholesky, T);        \
  KN_INSTANTIATE(solveTriangular, T); \
  KN_INSTANTIATE(qr, T);              \
  KN_INSTANTIATE(lu, T)

namespace kn::linalg {

constexpr i64 kLeafOrder = kThresholds.leafOrder;
constexpr i64 kMatricesPerPoll = 32;

/// What the products of one matrix may use.
struct Resources {
  Team team;
  void* scratch;
  i64 packingBytes;
};

/// About half, and a whole number of vectors where that can be.
KN_INLINE i64 firstHalf(i64 n) { return roundUp(n / 2, n > 4 * kLeafOrder ? 2 * kLeafOrder : kLeafOrder); }

/// c[m, n] -= a[m, k] b[k, n]
template <class T>
KN_INLINE void subtractProduct(const Resources& with, i64 m, i64 n, i64 k, Matrix<const T> a,
                               Matrix<const T> b, Matrix<T> c) {
  multiply<T>(with.team, {m, n, k, a, b, c, Write::Subtract}, with.scratch, with.packingBytes);
}

enum class Diagonal : u8 { Stored, Unit };

template <class T>
KN_INLINE void substitute(i64 n, i64 k, Matrix<const T> a, Diagonal diagonal, Matrix<T> x) {
  constexpr int N = kLanes<T>;
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) {
    const T divisor = diagonal == Diagonal::Unit ? 1 : a(i, i);
    i64 column = 0;
    KN_ROLLED
    for (; column + 1 < k; column += N) {
      const T* const first = x.data + column;
      Vec<T, N> rest = loadFirst<N>(first + i * x.rowStride, k - column);
      KN_ROLLED
      for (i64 j = 0; j < i; ++j)
        rest = fma(splat<N>(-a(i, j)), loadFirst<N>(first + j * x.rowStride, k - column), rest);
      storeFirst(&x(i, column), rest / divisor, k - column);
    }
    if (column < k) {
      T rest = x(i, column);
      KN_ROLLED
      for (i64 j = 0; j < i; ++j) rest = fma(-a(i, j), x(j, column), rest);
      x(i, column) = rest / divisor;
    }
  }
}

/// Replaces x[n, k] by the solution of the triangular system.
template <class T>
static void solveInPlace(const Resources& with, i64 n, i64 k, Matrix<const T> a, bool lower,
                         Diagonal diagonal, Matrix<T> x) {
  if (n > 16 * kLeafOrder && isInterrupted(with.team)) return;
  if (n <= kLeafOrder) {
    if (!lower) {  // An upper triangle is a lower one, read backwards.
      a = {&a(n - 1, n - 1), -a.rowStride, -a.columnStride};
      x = {&x(n - 1, 0), -x.rowStride, 1};
    }
    return substitute(n, k, a, diagonal, x);
  }
  const i64 half = firstHalf(n);
  const i64 early = lower ? 0 : half;
  const i64 late = lower ? half : 0;
  const i64 solved = lower ? half : n - half;
  solveInPlace(with, solved, k, a.from(early, early), lower, diagonal, x.from(early, 0));
  subtractProduct<T>(with, n - solved, k, solved, a.from(late, early), x.from(early, 0), x.from(late, 0));
  solveInPlace(with, n - solved, k, a.from(late, late), lower, diagonal, x.from(late, 0));
}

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

template <class T>
KN_INLINE void copy(const T* from, T* to, i64 count) {
  if (from != to && count > 0) __builtin_memcpy(to, from, count * sizeof(T));
}

// A reflection is I - tau v v^T, where v[0] is 1. The rest of v is kept below the diagonal, and tau follows
// from it.

/// Replaces a column by v, with the only element that the reflection leaves of it on top.
template <class T>
KN_INLINE void makeReflection(i64 rows, Matrix<T> column) {
  T largest = 0;
  KN_ROLLED
  for (i64 i = 0; i < rows; ++i) largest = maximum(largest, abs(column(i, 0)));
  if (largest == 0) return;
  f64 squares = 0;
  KN_ROLLED
  for (i64 i = 0; i < rows; ++i) squares += f64{column(i, 0) / largest} * f64{column(i, 0) / largest};
  const T length = static_cast<T>(column(0, 0) < 0 ? -sqrt(squares) : sqrt(squares));
  const T divisor = column(0, 0) / largest + length;
  KN_ROLLED
  for (i64 i = 1; i < rows; ++i) column(i, 0) = column(i, 0) / largest / divisor;
  column(0, 0) = -length * largest;
}

/// Applies the reflection in the first column of `x` to the `columns` after it. Gives its tau.
template <class T>
static T reflectRest(i64 rows, i64 columns, Matrix<T> x) {
  constexpr int N = kLanes<T>;
  constexpr int kVectors = 4;
  constexpr i64 kRowsPerSum = 256;  // A long sum is more accurate in blocks.
  f64 squares = 1;
  KN_ROLLED
  for (i64 i = 1; i < rows; ++i) squares += f64{x(i, 0)} * x(i, 0);
  const T tau = static_cast<T>(2 / squares);
  KN_ROLLED
  for (i64 first = 1; first <= columns; first += kVectors * N) {
    const auto forEachVector = [&](i64 row, auto visit) __attribute__((always_inline)) {
      for (int v = 0; v < kVectors; ++v) {
        const i64 column = first + v * N;
        if (column <= columns) visit(v, &x(row, column), columns + 1 - column);
      }
    };
    Vec<T, N> dots[kVectors] = {};
    KN_ROLLED
    for (i64 block = 0; block < rows; block += kRowsPerSum) {
      Vec<T, N> sums[kVectors] = {};
      KN_ROLLED
      for (i64 i = block; i < minimum(block + kRowsPerSum, rows); ++i) {
        const Vec<T, N> weight = splat<N>(i == 0 ? T{1} : x(i, 0));
        forEachVector(
            i, [&](int v, T* at, i64 count) { sums[v] = fma(weight, loadFirst<N>(at, count), sums[v]); });
      }
      for (int v = 0; v < kVectors; ++v) dots[v] += sums[v] * tau;
    }
    KN_ROLLED
    for (i64 i = 0; i < rows; ++i) {
      const Vec<T, N> weight = splat<N>(i == 0 ? T{-1} : -x(i, 0));
      forEachVector(i, [&](int v, T* at, i64 count) {
        storeFirst(at, fma(weight, dots[v], loadFirst<N>(at, count)), count);
      });
    }
  }
  return tau;
}

/// It works in whichever factor has the shape of `a`, and then turns the reflections into q where they lie.
template <class T>
static void factorQr(Team team, i64 m, i64 n, const T* a, Matrix<T> q, Matrix<T> r) {
  const i64 k = minimum(m, n);
  const Matrix<T> work = m >= n ? q : r;
  copy(a, work.data, m * n);
  KN_ROLLED
  for (i64 j = 0; j < k && !isInterrupted(team, j, kMatricesPerPoll); ++j) {
    makeReflection(m - j, work.from(j, j));
    reflectRest(m - j, n - j - 1, work.from(j, j));
  }
  KN_ROLLED
  for (i64 i = 0; i < k; ++i) {
    KN_ROLLED
    for (i64 j = 0; j < k; ++j) {
      const T element = work(i, j);
      q(i, j) = j < i ? element : 0;
      r(i, j) = j < i ? 0 : element;
    }
  }
  KN_ROLLED
  for (i64 j = k - 1; j >= 0 && !isInterrupted(team, j, kMatricesPerPoll); --j) {
    const T tau = reflectRest(m - j, k - j - 1, q.from(j, j));
    const T sign = r(j, j) < 0 ? -1 : 1;
    q(j, j) = sign * (1 - tau);
    KN_ROLLED
    for (i64 i = j + 1; i < m; ++i) q(i, j) *= -sign * tau;
    KN_ROLLED
    for (i64 column = j; column < n; ++column) r(j, column) *= sign;
  }
}

/// The workers share the matrices if there are enough, and otherwise the products of each.
template <class T, class F>
KN_INLINE void forEachMatrix(Team team, i64 batch, i64 n, i64 k, void* scratch, F f) {
  const i64 packingBytes = linalgScratchBytes<i64>(n, k, 1, sizeof(T));
  const bool sharesProducts = batch < team.workers && n > 16 * kLeafOrder;
  parallelFor(sharesProducts ? Team{} : teamFor(team, batch, n * (k + 8) * (n / 16 + 2)), batch,
              [&](i64 i, int worker) {
                if (isInterrupted(team, i, kMatricesPerPoll)) return;
                f(i, Resources{sharesProducts ? team : alone(team),
                               static_cast<u8*>(scratch) + worker * packingBytes, packingBytes});
              });
}

}  // namespace kn::linalg

namespace kn {
inline namespace KN_TARGET {

template <class T>
void cholesky(Team team, i64 batch, i64 n, const T* a, T* factor, void* scratch) {
  using namespace linalg;
  forEachMatrix<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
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
  forEachMatrix<T>(team, batch * slices, n, width, scratch, [=](i64 task, const Resources& with) {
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
  forEachMatrix<T>(team, batch, n, n, scratch, [=](i64 i, const Resources& with) {
    Elimination<T> e = {n, {factors + i * n * n, n, 1}, rows + i * n, 1};
    copy(a + i * n * n, e.a.data, n * n);
    KN_ROLLED
    for (i64 row = 0; row < n; ++row) e.rows[row] = row;
    eliminate(with, e, 0, n);
    sign[i] = e.sign;
  });
}

template <class T>
void qr(Team team, i64 batch, i64 m, i64 n, const T* a, T* q, T* r, void* /*scratch*/) {
  using namespace linalg;
  const i64 k = minimum(m, n);
  parallelFor(teamFor(team, batch, m * (n + 8) * (k / 4 + 2)), batch, [=](i64 i, int /*worker*/) {
    if (!isInterrupted(team, i, kMatricesPerPoll))
      factorQr<T>(team, m, n, a + i * m * n, {q + i * m * k, k, 1}, {r + i * k * n, n, 1});
  });
}

}  // namespace KN_TARGET
}  // namespace kn
