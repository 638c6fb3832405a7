#pragma once

#include "codegen_templates/cuda/device/fourier.h"
#include "codegen_templates/cuda/device/vendor_matrices.h"

// The kernels that come before and after cuFFT. They move the signals of fourier.h, whose parts lie apart in
// [outer, n, inner], into complex `points[outer, inner, n]` and back. A real signal is a complex one here
// too.

namespace kn {
namespace fourier {

/// It is loaded and stored in one access.
template <class T>
struct alignas(2 * sizeof(T)) Point {
  T re;
  T im;
};

/// `read(at, k)` gives point k of a line, which is at `at` in a tensor that has `given` of them.
template <class T, class Read>
KN_INLINE void pack(Team team, i64 outer, i64 n, i64 inner, i64 given, T* points, const Read& read) {
  forEachInSquares(team, outer, inner, n, [&](i64 o, i64 i, i64 k) {
    reinterpret_cast<Point<T>*>(points)[(o * inner + i) * n + k] =
        k < given ? read((o * given + k) * inner + i, k) : Point<T>{};
  });
}

template <class T, class Write>
KN_INLINE void unpack(Team team, i64 outer, i64 n, i64 inner, i64 kept, const T* points, const Write& write) {
  forEachInSquares(team, outer, kept, inner, [&](i64 o, i64 k, i64 i) {
    write((o * kept + k) * inner + i, k, reinterpret_cast<const Point<T>*>(points)[(o * inner + i) * n + k]);
  });
}

}  // namespace fourier

template <class T>
static void fftPack(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, T* points) {
  fourier::pack(team, outer, n, inner, n, points,
                [&](i64 at, i64) { return fourier::Point<T>{re[at], im[at]}; });
}

template <class T>
static void fftUnpack(Team team, i64 outer, i64 n, i64 inner, const T* points, T* re, T* im) {
  fourier::unpack(team, outer, n, inner, n, points, [&](i64 at, i64, fourier::Point<T> z) {
    re[at] = z.re;
    im[at] = z.im;
  });
}

template <class T>
static void rfftPack(Team team, i64 outer, i64 n, i64 inner, const T* x, T* points) {
  fourier::pack(team, outer, n, inner, n, points, [&](i64 at, i64) { return fourier::Point<T>{x[at], 0}; });
}

template <class T>
static void rfftUnpack(Team team, i64 outer, i64 n, i64 inner, const T* points, T* re, T* im) {
  fourier::unpack(team, outer, n, inner, n / 2 + 1, points, [&](i64 at, i64 k, fourier::Point<T> z) {
    re[at] = z.re;
    im[at] = fourier::isRealBin(k, n) ? 0 : z.im;
  });
}

template <class T>
static void rfftAdjointPack(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im, T* points) {
  fourier::pack(team, outer, n, inner, n / 2 + 1, points, [&](i64 at, i64 k) {
    return fourier::Point<T>{re[at], fourier::isRealBin(k, n) ? 0 : -im[at]};
  });
}

template <class T>
static void rfftAdjointUnpack(Team team, i64 outer, i64 n, i64 inner, const T* points, T* x) {
  fourier::unpack(team, outer, n, inner, n, points, [&](i64 at, i64, fourier::Point<T> z) { x[at] = z.re; });
}

}  // namespace kn
