#pragma once

#include "codegen_templates/cpu/routines/orthogonal_reflections.h"

// The implicit QR iteration, which makes a tridiagonal or a bidiagonal matrix diagonal by sweeps of
// rotations.

namespace kn::linalg {

constexpr i64 kSweepsPerPass = kThresholds.sweepsPerPass;
/// A value takes about two sweeps.
constexpr i64 kMostSweepsPerValue = 40;

/// The rotation that takes (x, y) to (length, 0).
struct Givens {
  f64 cosine;
  f64 sine;
  f64 length;
};

/// The matrix is scaled to 1, so nothing overflows, and what could underflow is negligible.
KN_INLINE Givens givens(f64 x, f64 y) {
  const f64 square = fma(x, x, y * y);
  if (square < 0x1p-960) return {1, 0, x};
  const f64 length = sqrt(square);
  return {x / length, y / length, length};
}

/// n vectors of length n, which start as the axes and follow the rotations. Those are noted, and applied many
/// sweeps at a time to strips of the vectors, each of which stays in the cache meanwhile.
template <class T>
struct Basis {
  static constexpr int kStripVectors = 4;
  static constexpr i64 kStrip = kStripVectors * kLanes<T>;

  i64 n;
  T* strips;
  T* log;  ///< A cosine and a sine for each rotation.
  i64 logged = 0;
  /// Each rotates vector i with i + 1, for the i of a span in turn.
  Span sweeps[kSweepsPerPass];
  i64 sweepCount = 0;

  [[gnu::always_inline]] Basis(Arena& arena, i64 n)
      : n(n), strips(arena.take<T>(n * roundUp(n, kStrip))), log(arena.take<T>(2 * kSweepsPerPass * n)) {
    fill<T>(strips, n * roundUp(n, kStrip), 0);
    KN_ROLLED
    for (i64 i = 0; i < n; ++i) (*this)(i, i) = 1;
  }

  [[gnu::always_inline]] T& operator()(i64 vector, u64 element) const {
    return strips[(element / kStrip * n + vector) * kStrip + element % kStrip];
  }

  [[gnu::always_inline]] void note(const Givens& rotation) {
    log[logged++] = static_cast<T>(rotation.cosine);
    log[logged++] = static_cast<T>(rotation.sine);
  }
};

/// The lower vector of each rotation is the upper one of the next, and stays in registers.
template <class T>
[[gnu::noinline]] static void rotateStrip(const Basis<T>& basis, T* strip) {
  constexpr int N = kLanes<T>;
  constexpr int kVectors = Basis<T>::kStripVectors;
  const T* rotation = basis.log;
  KN_ROLLED
  for (i64 sweep = 0; sweep < basis.sweepCount; ++sweep) {
    T* at = strip + basis.sweeps[sweep].begin * kVectors * N;
    const T* const end = strip + basis.sweeps[sweep].end * kVectors * N;
    Vec<T, N> upper[kVectors];
    KN_UNROLLED
    for (int v = 0; v < kVectors; ++v) upper[v] = load<N>(at + v * N);
    KN_ROLLED
    for (; at != end; at += kVectors * N, rotation += 2) {
      const Vec<T, N> cosine = rotation[0], sine = rotation[1];
      KN_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        const Vec<T, N> lower = load<N>(at + (kVectors + v) * N);
        store(at + v * N, fma(cosine, upper[v], sine * lower));
        upper[v] = fma(-sine, upper[v], cosine * lower);
      }
    }
    KN_UNROLLED
    for (int v = 0; v < kVectors; ++v) store(at + v * N, upper[v]);
  }
}

template <class T>
static void applyLog(Team team, Basis<T>& basis) {
  constexpr i64 kStrip = Basis<T>::kStrip;
  const i64 strips = ceilDiv(basis.n, kStrip);
  parallelFor(teamFor(team, strips, 4 * basis.logged), strips,
              [&](i64 strip, int /*worker*/) { rotateStrip(basis, &basis(0, strip * kStrip)); });
  basis.logged = basis.sweepCount = 0;
}

template <class T>
KN_INLINE void endSweep(Team team, Basis<T>& basis, Span sweep) {
  basis.sweeps[basis.sweepCount++] = sweep;
  if (basis.sweepCount == kSweepsPerPass) applyLog(team, basis);
}

/// Calls `sweep(first, last, negligible)` on the last block that no negligible element above the diagonal
/// splits, until none is left. False if that took too long, or was interrupted.
template <class T, class Sweep>
KN_INLINE bool iterate(Team team, i64 n, TwoDiagonals x, Sweep sweep) {
  f64 norm = 0;
  KN_ROLLED
  for (i64 i = 0; i < n; ++i) norm = maximum(norm, abs(x.main[i]) + abs(x.upper[i]));
  const f64 negligible = norm * kEpsilon<T>;
  i64 sweeps = 0;
  KN_ROLLED
  for (i64 last = n - 1; last > 0;) {
    i64 first = last;
    KN_ROLLED
    while (first > 0 && abs(x.upper[first - 1]) > negligible) --first;
    if (first > 0) x.upper[first - 1] = 0;
    if (first == last) {
      --last;
    } else {
      if (++sweeps > kMostSweepsPerValue * n || isInterrupted(team, sweeps, kSweepsPerPass)) return false;
      sweep(first, last, negligible);
    }
  }
  return true;
}

/// Wilkinson's shift is the eigenvalue of [[z + gap, off], [off, z]] that is nearer to z. This is how far it
/// lies below z, which is accurate even where the sum would round to z.
KN_INLINE f64 shiftBelow(f64 gap, f64 off) {
  const f64 radius = sqrt(fma(gap, gap, 4 * off * off));
  return 2 * off * off / (gap < 0 ? gap - radius : gap + radius);
}

template <class T>
static bool diagonalizeTridiagonal(Team team, i64 n, TwoDiagonals x, Basis<T>& basis) {
  f64* const d = x.main;
  f64* const e = x.upper;
  const bool hasConverged = iterate<T>(team, n, x, [&](i64 first, i64 last, f64 /*negligible*/) {
    f64 leading = d[first] - d[last] + shiftBelow(d[last - 1] - d[last], e[last - 1]);
    f64 bulge = e[first];
    f64 top = d[first], off = e[first];
    KN_ROLLED
    for (i64 i = first; i < last; ++i) {
      const Givens turn = givens(leading, bulge);
      if (i > first) e[i - 1] = turn.length;
      const f64 mixed = fma(turn.sine, d[i + 1] - top, turn.cosine * (2 * off));
      d[i] = fma(turn.sine, mixed, top);
      top = fma(-turn.sine, mixed, d[i + 1]);
      leading = fma(turn.cosine, mixed, -off);
      bulge = turn.sine * e[i + 1];
      off = turn.cosine * e[i + 1];
      basis.note(turn);
    }
    d[last] = top;
    e[last - 1] = leading;
    endSweep(team, basis, {first, last});
  });
  applyLog(team, basis);
  return hasConverged;
}

/// Golub and Kahan's sweep, which is one of the QR iteration on B^T B.
template <class T>
KN_INLINE void sweepWithShift(TwoDiagonals x, i64 first, i64 last, Basis<T>& left, Basis<T>& right) {
  f64* const d = x.main;
  f64* const e = x.upper;
  const auto aboveLast = [&](i64 i) {
    return (d[i] - d[last]) * (d[i] + d[last]) + (i > first ? e[i - 1] * e[i - 1] : 0) -
           e[last - 1] * e[last - 1];
  };
  f64 leading = aboveLast(first) + shiftBelow(aboveLast(last - 1), d[last - 1] * e[last - 1]);
  f64 bulge = d[first] * e[first];
  f64 top = d[first], off = e[first];
  KN_ROLLED
  for (i64 i = first; i < last; ++i) {
    const Givens ofColumns = givens(leading, bulge);
    if (i > first) e[i - 1] = ofColumns.length;
    const Givens ofRows = givens(fma(ofColumns.cosine, top, ofColumns.sine * off), ofColumns.sine * d[i + 1]);
    const f64 above = fma(ofColumns.cosine, off, -ofColumns.sine * top);
    const f64 next = ofColumns.cosine * d[i + 1];
    d[i] = ofRows.length;
    leading = fma(ofRows.cosine, above, ofRows.sine * next);
    top = fma(ofRows.cosine, next, -ofRows.sine * above);
    bulge = ofRows.sine * e[i + 1];
    off = ofRows.cosine * e[i + 1];
    right.note(ofColumns);
    left.note(ofRows);
  }
  d[last] = top;
  e[last - 1] = leading;
}

/// Demmel and Kahan's sweep. A zero on the diagonal would stop a shifted one; this moves it to the end, and
/// splits it off.
template <class T>
KN_INLINE void sweepWithoutShift(TwoDiagonals x, i64 first, i64 last, Basis<T>& left, Basis<T>& right) {
  f64* const d = x.main;
  f64* const e = x.upper;
  Givens ofColumns = {1, 0, 0}, ofRows = {1, 0, 0};
  KN_ROLLED
  for (i64 i = first; i < last; ++i) {
    ofColumns = givens(d[i] * ofColumns.cosine, e[i]);
    if (i > first) e[i - 1] = ofRows.sine * ofColumns.length;
    ofRows = givens(ofRows.cosine * ofColumns.length, d[i + 1] * ofColumns.sine);
    d[i] = ofRows.length;
    right.note(ofColumns);
    left.note(ofRows);
  }
  e[last - 1] = d[last] * ofColumns.cosine * ofRows.sine;
  d[last] *= ofColumns.cosine * ofRows.cosine;
}

/// The diagonal may be left with negative elements.
template <class T>
static bool diagonalizeBidiagonal(Team team, i64 n, TwoDiagonals x, Basis<T>& left, Basis<T>& right) {
  const bool hasConverged = iterate<T>(team, n, x, [&](i64 first, i64 last, f64 negligible) {
    bool isSingular = false;
    KN_ROLLED
    for (i64 i = first; i <= last; ++i) {
      if (abs(x.main[i]) > negligible) continue;
      x.main[i] = 0;
      isSingular = true;
    }
    isSingular ? sweepWithoutShift(x, first, last, left, right) : sweepWithShift(x, first, last, left, right);
    endSweep(team, left, {first, last});
    endSweep(team, right, {first, last});
  });
  applyLog(team, left);
  applyLog(team, right);
  return hasConverged;
}

}  // namespace kn::linalg
