#pragma once

#include "codegen_templates/cpu/routines/linalg_blocks.h"
#include "codegen_templates/cpu/routines/transposition.h"

// The Cholesky factor of a large matrix, and its adjoint. Both solve for the block below the diagonal as its
// transpose above it, where the solve runs along rows and each worker can take a slice of the columns.

namespace kn::linalg {

/// Runs `solve(block, first, columns, resources)` on slices of the transpose of the block of a[n, n] that is
/// below and left of (half, half). Leaves the outcome on both sides of the diagonal.
template <class T, class Solve>
KN_INLINE void solveTransposed(const Resources& with, i64 n, i64 half, Matrix<T> a, Solve solve) {
  const i64 width = sliceWidth(n - half), slices = ceilDiv(n - half, width);
  parallelFor(teamFor(with.team, slices, half * half * width / 16), slices, [&](i64 slice, int worker) {
    const i64 first = half + slice * width, columns = minimum(width, n - first);
    transpose(columns, half, a.from(first, 0), a.from(0, first));
    solve(a.from(0, first), first, columns, with.of(worker));
    transpose(half, columns, a.from(0, first), a.from(first, 0));
  });
}

/// Replaces the lower triangle by its factor, and spoils the rest.
template <class T>
static void factorBlocked(const Resources& with, i64 n, Matrix<T> a) {
  if (n <= kTriangleOrder) return factorUnblocked(n, a.data, a.rowStride);
  if (n > 16 * kLeafOrder && isInterrupted(with.team)) return;
  const i64 half = firstHalf(n), rest = n - half;
  factorBlocked(with, half, a);
  solveTransposed(with, n, half, a, [&](Matrix<T> block, i64, i64 columns, const Resources& own) {
    solveInPlace<T>(own, half, columns, a, true, Diagonal::Stored, block);
  });
  subtractLower<T>(with, rest, half, a.from(half, 0), a.from(0, half), a.from(half, half));
  factorBlocked(with, rest, a.from(half, half));
}

/// Replaces the lower triangle of `z` by the whole of what `choleskyAdjoint` makes of it. It takes the steps
/// of the factorization backwards, and twice its work.
template <class T>
static void adjointBlocked(const Resources& with, i64 n, Matrix<const T> l, Matrix<T> z) {
  if (n <= kTriangleOrder) return adjointUnblocked(n, l.data, z.data, z.rowStride);
  if (n > 16 * kLeafOrder && isInterrupted(with.team)) return;
  const i64 half = firstHalf(n), rest = n - half;
  adjointBlocked(with, rest, l.from(half, half), z.from(half, half));
  solveTransposed(with, n, half, z, [&](Matrix<T> block, i64 first, i64 columns, const Resources& own) {
    subtractProduct<T>(own, half, columns, rest, l.from(half, 0).transposed(), z.from(half, first), block);
    solveInPlace<T>(own, half, columns, l.transposed(), false, Diagonal::Stored, block);
  });
  subtractLower<T>(with, half, rest, z.from(0, half), l.from(half, 0), z);
  adjointBlocked(with, half, l, z);
}

/// Calls `f(row)` for the rows of a matrix of order n.
template <class F>
KN_INLINE void forEachRow(Team team, i64 n, F f) {
  parallelRange(team, n, 1, n / 4, [&](i64 begin, i64 end) {
    KN_ROLLED
    for (i64 row = begin; row < end; ++row) f(row);
  });
}

/// Each row is copied whole, since a product may read what is above the diagonal before it is written.
template <class T>
KN_INLINE void copySquare(Team team, i64 n, const T* from, T* to) {
  if (n <= kUnblockedOrder) return copy(from, to, n * n);
  forEachRow(team, n, [=](i64 row) { copy(from + row * n, to + row * n, n); });
}

template <class T>
KN_INLINE void factorOne(const Resources& with, i64 n, const T* a, T* factor) {
  copySquare(with.team, n, a, factor);
  if (n <= kUnblockedOrder) return factorUnblocked(n, factor, n);
  factorBlocked<T>(with, n, {factor, n, 1});
  forEachRow(with.team, n,
             [=](i64 row) { __builtin_memset(factor + row * n + row + 1, 0, (n - row - 1) * sizeof(T)); });
}

template <class T>
KN_INLINE void adjointOfOne(const Resources& with, i64 n, const T* factor, const T* c, T* z) {
  copySquare(with.team, n, c, z);
  if (n <= kUnblockedOrder) return adjointUnblocked(n, factor, z, n);
  adjointBlocked<T>(with, n, {factor, n, 1}, {z, n, 1});
}

}  // namespace kn::linalg
