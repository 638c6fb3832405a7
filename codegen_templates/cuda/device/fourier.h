#pragma once

#include "codegen_templates/common/complex.h"
#include "codegen_templates/common/fourier_plan.h"
#include "codegen_templates/cuda/device/math.h"
#include "codegen_templates/cuda/device/threads.h"

// Unscaled Fourier transforms along the middle axis of [outer, n, inner], for n >= 1. A block takes a line,
// or several short ones, through Stockham's passes; a thread computes one point of a pass at a time. Each
// routine takes `fourier::gpuScratchBytes` of scratch. None is inlined, so that NVRTC compiles each once.

namespace kn {
namespace fourier {

/// The table holds the roots of the smooth length and, for Bluestein's method, the chirp and the scaled
/// spectrum of its conjugate.
template <class T>
struct Tables {
  i64 length;
  i64 smooth;
  Complex<T>* roots;

  bool convolves() const { return smooth != length; }
  Complex<T>* chirp() const { return roots + smooth; }
  Complex<T>* filter() const { return roots + smooth + length; }
};

template <class T>
KN_INLINE Tables<T> tablesIn(const T* table, i64 n) {
  return {n, smoothLength(n), reinterpret_cast<Complex<T>*>(const_cast<T*>(table))};
}

template <class T>
KN_INLINE Complex<T> roundedRoot(i64 k, i64 n) {
  const Complex<f64> root = rootOfUnity(static_cast<f64>(k), static_cast<f64>(n),
                                        [](f64 x) { return Complex<f64>{cos(x), sin(x)}; });
  return {static_cast<T>(root.re), static_cast<T>(root.im)};
}

/// Calls `f(line, k)` for each point of some lines, and then waits for the whole block.
template <class F>
KN_INLINE void forEachPoint(i64 lines, i64 points, const F& f) {
  for (i64 i = threadIndex(); i < lines * points; i += kBlockThreads) f(i / points, i % points);
  barrier();
}

/// Some lines of the smooth length, and as much room again.
template <class T>
struct Lines {
  i64 count;
  Complex<T>* points;
  Complex<T>* spare;
};

/// Each pass turns `done` interleaved transforms of length `radix * rest` into `radix` times as many of
/// length `rest`.
template <class T>
__attribute__((noinline)) static Lines<T> transformSmooth(Tables<T> tables, Lines<T> lines) {
  const i64 n = tables.smooth;
  for (i64 done = 1, rest = n; rest > 1;) {
    const i64 radix = radixOf(rest);
    rest /= radix;
    forEachPoint(lines.count, n, [&](i64 line, i64 i) {
      const i64 q = i % done, k = i / done % radix, p = i / done / radix;
      const Complex<T>* terms = lines.points + line * n + q + done * p;
      Complex<T> sum = terms[0];
      for (i64 j = 1, power = k; j < radix; ++j, power += power + k < radix ? k : k - radix) {
        const Complex<T> term = terms[j * done * rest];
        sum = sum + (power == 0 ? term : term * tables.roots[power * done * rest]);
      }
      lines.spare[line * n + i] = p * k == 0 ? sum : sum * tables.roots[p * k * done];
    });
    lines = {lines.count, lines.spare, lines.points};
    done *= radix;
  }
  return lines;
}

/// Gives the first `bins` of each line's spectrum to `write(place, bin, z)`. `read(place, k)` gives a point.
/// A place is that of the line among the `lines`.
template <class T, class Read, class Write>
KN_INLINE void transformAll(Team team, i64 lines, i64 n, i64 bins, const T* table, void* scratch,
                            const Read& read, const Write& write) {
  const Tables<T> tables = tablesIn(table, n);
  const i64 smooth = tables.smooth, group = maximum(kBlockPoints / smooth, i64{1});
  const i64 blocks = minimum(team.blocks, kMostBlocks);
  if (team.block >= blocks) return;
  Complex<T>* const own = static_cast<Complex<T>*>(scratch) + team.block * 2 * group * smooth;
  for (i64 first = team.block * group; first < lines; first += blocks * group) {
    const i64 count = minimum(group, lines - first);
    forEachPoint(count, smooth, [&](i64 line, i64 k) {
      const Complex<T> z = k < n ? read(first + line, k) : Complex<T>{};
      own[line * smooth + k] = tables.convolves() && k < n ? z * tables.chirp()[k] : z;
    });
    Lines<T> result = transformSmooth<T>(tables, {count, own, own + count * smooth});
    if (tables.convolves()) {
      // Between two conjugations, the transform is the inverse one.
      forEachPoint(count, smooth, [&](i64 line, i64 k) {
        Complex<T>& z = result.points[line * smooth + k];
        z = conjugate(z * tables.filter()[k]);
      });
      result = transformSmooth(tables, result);
    }
    forEachPoint(count, bins, [&](i64 line, i64 k) {
      const Complex<T> z = result.points[line * smooth + k];
      write(first + line, k, tables.convolves() ? conjugate(z) * tables.chirp()[k] : z);
    });
  }
}

/// Of point k of a line, in [outer, points, inner].
KN_INLINE i64 offsetOf(i64 line, i64 k, i64 points, i64 inner) {
  return (line / inner * points + k) * inner + line % inner;
}

/// Whether a real signal's spectrum is real there.
KN_INLINE bool isRealBin(i64 k, i64 n) { return k == 0 || 2 * k == n; }

}  // namespace fourier

/// Writes the `fourier::gpuTableElements`. For Bluestein's method one block does, with the scratch for a
/// line.
template <class T>
__attribute__((noinline)) static void twiddles(Team team, i64 n, bool /*isReal*/, T* table, void* scratch) {
  using namespace fourier;
  const Tables<T> tables = tablesIn(table, n);
  const i64 smooth = tables.smooth;
  if (tables.convolves() && team.block != 0) return;
  if (tables.convolves()) team = ownBlock();
  for (i64 k = team.thread(); k < smooth; k += team.threads()) tables.roots[k] = roundedRoot<T>(k, smooth);
  if (!tables.convolves()) return;
  Complex<T>* const filter = static_cast<Complex<T>*>(scratch);
  forEachPoint(1, smooth, [&](i64 /*line*/, i64 k) {
    const i64 distance = minimum(k, smooth - k);
    const Complex<T> chirp =
        distance < n ? roundedRoot<T>(distance * distance % (2 * n), 2 * n) : Complex<T>{};
    if (k < n) tables.chirp()[k] = chirp;
    filter[k] = conjugate(chirp);
  });
  const Complex<T>* spectrum = transformSmooth<T>(tables, {1, filter, filter + smooth}).points;
  forEachPoint(1, smooth,
               [&](i64 /*line*/, i64 k) { tables.filter()[k] = scaled(spectrum[k], 1 / T(smooth)); });
}

template <class T>
__attribute__((noinline)) static void fft(Team team, i64 outer, i64 n, i64 inner, const T* re, const T* im,
                                          const T* table, T* toRe, T* toIm, void* scratch) {
  const auto read = [=](i64 line, i64 k) {
    const i64 at = fourier::offsetOf(line, k, n, inner);
    return Complex<T>{re[at], im[at]};
  };
  fourier::transformAll(team, outer * inner, n, n, table, scratch, read, [=](i64 line, i64 k, Complex<T> z) {
    const i64 at = fourier::offsetOf(line, k, n, inner);
    toRe[at] = z.re;
    toIm[at] = z.im;
  });
}

/// The first n / 2 + 1 bins.
template <class T>
__attribute__((noinline)) static void rfft(Team team, i64 outer, i64 n, i64 inner, const T* x, const T* table,
                                           T* re, T* im, void* scratch) {
  const i64 bins = n / 2 + 1;
  const auto read = [=](i64 line, i64 k) { return Complex<T>{x[fourier::offsetOf(line, k, n, inner)], 0}; };
  fourier::transformAll(team, outer * inner, n, bins, table, scratch, read,
                        [=](i64 line, i64 k, Complex<T> z) {
                          const i64 at = fourier::offsetOf(line, k, bins, inner);
                          re[at] = z.re;
                          im[at] = fourier::isRealBin(k, n) ? 0 : z.im;
                        });
}

/// The transpose of `rfft`.
template <class T>
__attribute__((noinline)) static void rfftAdjoint(Team team, i64 outer, i64 n, i64 inner, const T* re,
                                                  const T* im, const T* table, T* x, void* scratch) {
  const i64 bins = n / 2 + 1;
  const auto read = [=](i64 line, i64 k) {
    const i64 at = fourier::offsetOf(line, k, bins, inner);
    return k < bins ? Complex<T>{re[at], fourier::isRealBin(k, n) ? 0 : -im[at]} : Complex<T>{};
  };
  fourier::transformAll(team, outer * inner, n, n, table, scratch, read, [=](i64 line, i64 k, Complex<T> z) {
    x[fourier::offsetOf(line, k, n, inner)] = z.re;
  });
}

}  // namespace kn
