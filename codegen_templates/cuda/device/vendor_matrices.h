#pragma once

#include "codegen_templates/common/orientation.h"
#include "codegen_templates/cuda/device/crews.h"

// The kernels that come before and after a routine of cuSOLVER, for one matrix. They turn rows into columns
// and back, and give the results the meaning that those of linalg.h and orthogonal.h have. They read `info`
// themselves, so the host never waits for it.

namespace kn {

/// Shares the positions of a rectangle between the threads of a team. Neighbouring threads take a square
/// where they can, so that memory is read well along either axis.
template <class Visit>
KN_INLINE void forEachInSquares(Team team, i64 rows, i64 columns, Visit visit) {
  constexpr int kSide = kProductTile;
  if (rows < kSide || columns < kSide) {
    for (i64 at = team.thread(); at < rows * columns; at += team.threads()) visit(at / columns, at % columns);
    return;
  }
  const i64 across = ceilDiv(columns, kSide);
  for (i64 square = team.block; square < ceilDiv(rows, kSide) * across; square += team.blocks) {
    const i64 row = square / across * kSide + threadIndex() / kSide;
    const i64 column = square % across * kSide + threadIndex() % kSide;
    if (row < rows && column < columns) visit(row, column);
  }
}

/// What makes every result of a routine NaN if it has failed.
template <class T>
KN_INLINE T poisonFor(const i32* info) {
  return *info == 0 ? T(0) : T(__builtin_nan(""));
}

// ---- Cholesky and LU, which work where their results lie ----

template <class T>
static void loadSquare(Team team, i64 n, bool isLower, const T* a, T* columns) {
  forEachInSquares(team, n, n,
                   [&](i64 j, i64 i) { columns[j * n + i] = isLower && j > i ? T(0) : a[i * n + j]; });
}

/// cuSOLVER stops at a pivot that is not positive, and does not say what it leaves in the other triangle.
template <class T>
static void finishCholesky(Team team, i64 n, const i32* info, T* factor) {
  forEachInSquares(team, n, n, [&](i64 i, i64 j) {
    if (j > i) return;
    const T element = factor[j * n + i] + poisonFor<T>(info);
    factor[j * n + i] = 0;
    factor[i * n + j] = element;
  });
}

/// Step k has exchanged rows k and `pivots[k] - 1`. Each thread follows one row back through the steps.
template <class T>
static void finishLu(Team team, i64 n, const i32* pivots, T* factors, i64* rows, T* sign) {
  // Among NaNs no row is the largest, so the pivot is not trusted to be in range.
  const auto partner = [&](i64 k) { return pivots[k] > k && pivots[k] <= n ? i64{pivots[k]} - 1 : k; };
  forEachInSquares(team, n, n, [&](i64 i, i64 j) {
    if (j >= i) return;
    const T element = factors[j * n + i];
    factors[j * n + i] = factors[i * n + j];
    factors[i * n + j] = element;
  });
  for (i64 i = team.thread(); i < n; i += team.threads()) {
    i64 row = i;
    for (i64 k = i; k >= 0; --k) row = row == k ? partner(k) : row == partner(k) ? k : row;
    rows[i] = row;
  }
  if (team.block != 0) return;
  const i64 exchanges = BlockCrew{}.sum(n, [&](i64 k) { return i64{partner(k) != k}; });
  if (threadIndex() == 0) *sign = exchanges % 2 == 0 ? 1 : -1;
}

// ---- QR, eigenvalues and singular values, of a copy that is scaled to 1 ----

/// The largest magnitude in each of some parts of a matrix. There is at most one for each thread of a block.
template <class T>
struct Magnitudes {
  T* parts;
  i64 count;

  /// Every thread of the block must reach it.
  auto scale() const {
    return scaleFor(reduceMax<kBlockThreads>(threadIndex() < count ? parts[threadIndex()] : 0));
  }
};

template <class T>
static void measure(Team team, i64 m, i64 n, bool isLower, const T* a, Magnitudes<T> found) {
  for (i64 part = team.block; part < found.count; part += team.blocks) {
    T largest = 0;
    for (i64 at = part * kBlockThreads + threadIndex(); at < m * n; at += found.count * kBlockThreads) {
      if (!isLower || at % n <= at / n) largest = maximum(largest, abs(a[at]));
    }
    largest = reduceMax<kBlockThreads>(largest);
    if (threadIndex() == 0) found.parts[part] = largest;
  }
}

/// cuSOLVER may refuse a matrix that is not finite, so that becomes zero, and its results are poisoned.
template <class T>
static void loadScaled(Team team, i64 m, i64 n, bool isLower, Matrix<const T> a, Magnitudes<const T> found,
                       T* columns) {
  const Scale<T> scale = found.scale();
  forEachInSquares(team, n, m, [&](i64 j, i64 i) {
    columns[j * m + i] = scale.poison != T(0) || (isLower && j > i) ? T(0) : a(i, j) * scale.inverse;
  });
}

/// Each row of `r` takes the sign of its diagonal, which is kept for the column of `q`.
template <class T>
static void storeR(Team team, i64 m, i64 n, Magnitudes<const T> found, const T* columns, T* signs, T* r) {
  const Scale<T> scale = found.scale();
  forEachInSquares(team, minimum(m, n), n, [&](i64 i, i64 j) {
    const T sign = columns[i * m + i] < T(0) ? -1 : 1;
    if (j == i) signs[i] = sign;
    r[i * n + j] = fma(j < i ? T(0) : sign * columns[j * m + i], scale.unit, scale.poison);
  });
}

/// The signs that `orient` would give the columns of `x`, whose leading elements it raises alike.
template <class T>
static void findSigns(Team team, i64 length, i64 count, Matrix<T> x, T* signs) {
  for (i64 j = team.block; j < count; j += team.blocks) {
    T largest = 0;
    for (i64 i = threadIndex(); i < length; i += kBlockThreads) largest = maximum(largest, abs(x(i, j)));
    largest = reduceMax<kBlockThreads>(largest);
    i64 own = threadIndex();
    while (own < length && abs(x(own, j)) < leastLeading(largest)) own += kBlockThreads;
    if (own != reduceMin<kBlockThreads>(own)) continue;
    signs[j] = x(own, j) < T(0) ? -1 : 1;
    x(own, j) = signs[j] * largest;
  }
}

template <class T>
static void storeVectors(Team team, i64 length, i64 count, Magnitudes<const T> found, const i32* info,
                         Matrix<const T> from, const T* signs, Matrix<T> to) {
  const T poison = found.scale().poison + poisonFor<T>(info);
  forEachInSquares(team, length, count, [&](i64 i, i64 j) { to(i, j) = fma(from(i, j), signs[j], poison); });
}

template <class T>
static void unscaleValues(Team team, i64 count, Magnitudes<const T> found, const i32* info, T* values) {
  const Scale<T> scale = found.scale();
  for (i64 i = team.thread(); i < count; i += team.threads())
    values[i] = fma(values[i], scale.unit, scale.poison + poisonFor<T>(info));
}

}  // namespace kn
