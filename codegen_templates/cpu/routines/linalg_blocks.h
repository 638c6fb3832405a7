#pragma once

#include "codegen_templates/cpu/routines/linalg_unblocked.h"
#include "codegen_templates/cpu/routines/matmul.h"

// What the blocked factorizations share: products, triangular solves, and the sharing of a batch.

namespace kn::linalg {

constexpr i64 kLeafOrder = kThresholds.leafOrder;
constexpr i64 kTriangleOrder = 2 * kLeafOrder;  ///< A triangle has half the work of a square.
constexpr i64 kUnblockedOrder = kThresholds.maxUnblockedOrder;
constexpr i64 kMatricesPerPoll = 32;

/// What the products of one matrix may use.
struct Resources {
  Team team;
  void* scratch;
  i64 packingBytes;

  /// The share of one worker.
  [[gnu::always_inline]] Resources of(int worker) const {
    return {alone(team), static_cast<u8*>(scratch) + worker * packingBytes, packingBytes};
  }
};

/// About half, and a whole number of vectors where that can be.
KN_INLINE i64 firstHalf(i64 n) { return roundUp(n / 2, n > 4 * kLeafOrder ? 2 * kLeafOrder : kLeafOrder); }

/// c[m, n] -= a[m, k] b[k, n]
template <class T>
KN_INLINE void subtractProduct(const Resources& with, i64 m, i64 n, i64 k, Matrix<const T> a,
                               Matrix<const T> b, Matrix<T> c) {
  multiply<T>(with.team, {m, n, k, a, b, c, Write::Subtract}, with.scratch, with.packingBytes);
}

/// The same for c[n, n], on and below its diagonal and on some of what lies above it.
template <class T>
KN_INLINE void subtractLower(const Resources& with, i64 n, i64 k, Matrix<const T> a, Matrix<const T> b,
                             Matrix<T> c) {
  multiplyLower<T>(with.team, {n, n, k, a, b, c, Write::Subtract}, with.scratch, with.packingBytes);
}

/// Right sides are independent, so many are solved in an even number of slices, which fit the cache better
/// and which workers can share.
KN_INLINE i64 sliceWidth(i64 k) {
  constexpr i64 kMost = kThresholds.solveColumns;
  return k < kMost / 4 ? k : roundUp(ceilDiv(k, roundUp(ceilDiv(k, kMost), 2)), kMost / 8);
}

/// Replaces x[n, k] by the solution of the triangular system.
template <class T>
static void solveInPlace(const Resources& with, i64 n, i64 k, Matrix<const T> a, bool lower,
                         Diagonal diagonal, Matrix<T> x) {
  if (n > 16 * kLeafOrder && isInterrupted(with.team)) return;
  if (n <= kTriangleOrder) return substitute(n, k, a, lower, diagonal, x);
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
  const Resources all = {team, scratch, packingBytes};
  const bool sharesProducts = batch < team.workers && n > 16 * kLeafOrder;
  parallelFor(sharesProducts ? Team{} : teamFor(team, batch, n * (k + 8) * (n / 16 + 2)), batch,
              [&](i64 i, int worker) {
                if (isInterrupted(team, i, kMatricesPerPoll)) return;
                f(i, worker, sharesProducts ? all : all.of(worker));
              });
}

}  // namespace kn::linalg
