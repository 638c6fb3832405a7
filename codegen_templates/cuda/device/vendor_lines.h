#pragma once

#include "codegen_templates/cuda/device/fourier.h"
#include "codegen_templates/cuda/device/vendor_matrices.h"

// The kernels that come before and after cuFFT. They move some lines of the signals of fourier.h, whose parts
// lie apart, into complex `points[count, n]` and back. A real signal is a complex one here too.

namespace kn {

/// Some of the lines along the middle axis of [outer, n, inner].
struct LineRange {
  i64 first;
  i64 count;
  i64 n;
  i64 inner;

  /// Of point k of one of them, in a tensor that has so many `points` for each.
  i64 offsetOf(i64 line, i64 k, i64 points) const {
    return fourier::offsetOf(first + line, k, points, inner);
  }
};

namespace fourier {

/// It is loaded and stored in one access.
template <class T>
struct alignas(2 * sizeof(T)) Point {
  T re;
  T im;
};

/// `read(at, k)` gives point k of a line, which is at `at` in a tensor that has `given` of them.
template <class T, class Read>
KN_INLINE void pack(Team team, LineRange lines, i64 given, T* points, const Read& read) {
  forEachInSquares(team, lines.count, lines.n, [&](i64 line, i64 k) {
    reinterpret_cast<Point<T>*>(points)[line * lines.n + k] =
        k < given ? read(lines.offsetOf(line, k, given), k) : Point<T>{};
  });
}

/// Neighbouring threads write neighbouring elements.
template <class T, class Write>
KN_INLINE void unpack(Team team, LineRange lines, i64 kept, const T* points, const Write& write) {
  const bool turns = lines.inner > 1;
  forEachInSquares(team, turns ? kept : lines.count, turns ? lines.count : kept, [&](i64 i, i64 j) {
    const i64 line = turns ? j : i, k = turns ? i : j;
    write(lines.offsetOf(line, k, kept), k, reinterpret_cast<const Point<T>*>(points)[line * lines.n + k]);
  });
}

}  // namespace fourier

template <class T>
static void fftPack(Team team, LineRange lines, const T* re, const T* im, T* points) {
  fourier::pack(team, lines, lines.n, points, [&](i64 at, i64) { return fourier::Point<T>{re[at], im[at]}; });
}

template <class T>
static void fftUnpack(Team team, LineRange lines, const T* points, T* re, T* im) {
  fourier::unpack(team, lines, lines.n, points, [&](i64 at, i64, fourier::Point<T> z) {
    re[at] = z.re;
    im[at] = z.im;
  });
}

template <class T>
static void rfftPack(Team team, LineRange lines, const T* x, T* points) {
  fourier::pack(team, lines, lines.n, points, [&](i64 at, i64) { return fourier::Point<T>{x[at], 0}; });
}

template <class T>
static void rfftUnpack(Team team, LineRange lines, const T* points, T* re, T* im) {
  fourier::unpack(team, lines, lines.n / 2 + 1, points, [&](i64 at, i64 k, fourier::Point<T> z) {
    re[at] = z.re;
    im[at] = fourier::isRealBin(k, lines.n) ? 0 : z.im;
  });
}

template <class T>
static void rfftAdjointPack(Team team, LineRange lines, const T* re, const T* im, T* points) {
  fourier::pack(team, lines, lines.n / 2 + 1, points, [&](i64 at, i64 k) {
    return fourier::Point<T>{re[at], fourier::isRealBin(k, lines.n) ? 0 : -im[at]};
  });
}

template <class T>
static void rfftAdjointUnpack(Team team, LineRange lines, const T* points, T* x) {
  fourier::unpack(team, lines, lines.n, points, [&](i64 at, i64, fourier::Point<T> z) { x[at] = z.re; });
}

}  // namespace kn
