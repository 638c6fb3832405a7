#pragma once

#include "codegen_templates/cpu/routines/matmul.h"
#include "codegen_templates/cpu/vector.h"

// What the blocked factorizations share: products, triangular solves, and the sharing of a batch.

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

template <class T>
KN_INLINE void copy(const T* from, T* to, i64 count) {
  if (from != to && count > 0) __builtin_memcpy(to, from, count * sizeof(T));
}

/// Calls `f(matrix, worker, resources)` for a batch of matrices [n, k]. The workers share the matrices if
/// there are enough, and otherwise the products of each. `scratch` has `packingBytes` for each worker.
template <class F>
KN_INLINE void forEachMatrix(Team team, i64 batch, i64 n, i64 k, void* scratch, i64 packingBytes, F f) {
  const bool sharesProducts = batch < team.workers && n > 16 * kLeafOrder;
  parallelFor(sharesProducts ? Team{} : teamFor(team, batch, n * (k + 8) * (n / 16 + 2)), batch,
              [&](i64 i, int worker) {
                if (isInterrupted(team, i, kMatricesPerPoll)) return;
                f(i, worker,
                  Resources{sharesProducts ? team : alone(team),
                            static_cast<u8*>(scratch) + worker * packingBytes, packingBytes});
              });
}

}  // namespace kn::linalg
