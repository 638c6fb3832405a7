#pragma once

#include "codegen_templates/common/complex.h"
#include "codegen_templates/common/fourier_plan.h"
#include "codegen_templates/cpu/math.h"
#include "codegen_templates/cpu/vector.h"

// Stockham's FFT of a strip: a signal whose points are vectors, with a transform of its own in each lane.

namespace kn::fourier {
namespace {

template <class T>
using Vector = Vec<T, kLanes<T>>;
template <class T>
using Point = Complex<Vector<T>>;

/// Complex numbers whose parts lie apart. Point k starts `k * pitch` elements in.
template <class T>
struct Signal {
  T* re = nullptr;
  T* im = nullptr;
  i64 pitch = 1;

  [[gnu::always_inline]] Point<T> operator[](i64 k) const {
    return {load<kLanes<T>>(re + k * pitch), load<kLanes<T>>(im + k * pitch)};
  }
  /// One number, in every lane.
  [[gnu::always_inline]] Point<T> repeated(i64 k) const { return {Vector<T>(re[k]), Vector<T>(im[k])}; }
  [[gnu::always_inline]] void set(i64 k, Point<T> z) const {
    store(re + k * pitch, z.re);
    store(im + k * pitch, z.im);
  }
  [[gnu::always_inline]] Signal from(i64 k) const { return {re + k * pitch, im + k * pitch, pitch}; }
  /// Transforming that is the inverse transform of this.
  [[gnu::always_inline]] Signal swappedIf(bool swaps) const { return swaps ? Signal{im, re, pitch} : *this; }
};

/// A strip in memory of its own, with the two parts of each point side by side.
template <class T>
KN_INLINE Signal<T> stripAt(T* memory) {
  return {memory, memory + kLanes<T>, 2 * kLanes<T>};
}

/// Transforms R points in place, for a power of two.
template <int R, class T>
KN_INLINE void evenButterfly(Point<T>* a) {
  if constexpr (R > 1) {
    Point<T> even[R / 2], odd[R / 2];
    KN_UNROLLED
    for (int j = 0; j < R / 2; ++j) {
      even[j] = a[2 * j];
      odd[j] = a[2 * j + 1];
    }
    evenButterfly<R / 2, T>(even);
    evenButterfly<R / 2, T>(odd);
    KN_UNROLLED
    for (int k = 0; k < R / 2; ++k) {
      const int eighths = 8 * k / R;
      Point<T> z = eighths < 2 ? odd[k] : turned(odd[k]);
      if (eighths % 2 == 1) z = scaled(z + turned(z), Vector<T>(T(0.70710678118654752)));
      a[k] = even[k] + z;
      a[k + R / 2] = even[k] - z;
    }
  }
}

/// For an odd radix, given its roots. Points j and radix - j share their cosines and sines, and so become
/// their sum and their difference. Each result goes to `write(k, z)`.
template <class T, class Write>
KN_INLINE void oddButterfly(Point<T>* a, int radix, const Complex<T>* roots, const Write& write) {
  Point<T> total = a[0];
  for (int j = 1; j <= radix / 2; ++j) {
    const Point<T> sum = a[j] + a[radix - j];
    a[radix - j] = a[j] - a[radix - j];
    a[j] = sum;
    total = total + sum;
  }
  write(0, total);
  for (int k = 1; k <= radix / 2; ++k) {
    Point<T> cosines = a[0], sines = {};
    for (int j = 1, power = k; j <= radix / 2; ++j, power += power + k < radix ? k : k - radix) {
      const Vector<T> re(roots[power].re), im(roots[power].im);
      cosines = {fma(a[j].re, re, cosines.re), fma(a[j].im, re, cosines.im)};
      sines = {fma(a[radix - j].re, im, sines.re), fma(a[radix - j].im, im, sines.im)};
    }
    write(k, cosines - turned(sines));
    write(radix - k, cosines + turned(sines));
  }
}

/// Turns `done` interleaved transforms of length `radix * rest` into `radix` times as many of length `rest`.
/// R is the radix, or 0 for any odd one.
template <int R, class T>
[[gnu::noinline]] static void pass(int anyRadix, i64 done, i64 rest, Signal<T> roots, Signal<T> from,
                                   Signal<T> to) {
  constexpr int kRoom = R == 0 ? kRadixLimit : R;
  constexpr bool kIsOdd = R == 0 || R % 2 == 1;
  const int radix = R == 0 ? anyRadix : R;
  Complex<T> ownRoots[kRoom];
  for (int j = 0; kIsOdd && j < radix; ++j)
    ownRoots[j] = {roots.re[j * done * rest], roots.im[j * done * rest]};
  KN_ROLLED
  for (i64 p = 0; p < rest; ++p) {
    KN_ROLLED
    for (i64 q = 0; q < done; ++q) {
      Point<T> a[kRoom];
      for (int j = 0; j < radix; ++j) a[j] = from[q + done * (p + j * rest)];
      const auto write = [&](int k, Point<T> z) __attribute__((always_inline)) {
        to.set(q + done * (radix * p + k), p == 0 || k == 0 ? z : z * roots.repeated(p * done * k));
      };
      if constexpr (kIsOdd) {
        oddButterfly<T>(a, radix, ownRoots, write);
      } else {
        evenButterfly<R, T>(a);
        KN_UNROLLED
        for (int k = 0; k < R; ++k) write(k, a[k]);
      }
    }
  }
}

/// Transforms `from`, given the n roots of unity, and returns where the result is. The passes write to
/// `first` and `second` in turn, so `from` may be `second`; but the last writes to `last`, if that is given.
template <class T>
[[gnu::noinline]] static Signal<T> transformStrip(i64 n, Signal<T> roots, Signal<T> from, Signal<T> first,
                                                  Signal<T> second, Signal<T> last = {}) {
  for (i64 done = 1, rest = n, turn = 0; rest > 1; ++turn) {
    const i64 radix = radixOf(rest);
    rest /= radix;
    const Signal<T> to = rest == 1 && last.re ? last : turn % 2 == 0 ? first : second;
    switch (radix) {
      case 2: pass<2>(2, done, rest, roots, from, to); break;
      case 3: pass<3>(3, done, rest, roots, from, to); break;
      case 4: pass<4>(4, done, rest, roots, from, to); break;
      case 5: pass<5>(5, done, rest, roots, from, to); break;
      case 7: pass<7>(7, done, rest, roots, from, to); break;
      case 8: pass<8>(8, done, rest, roots, from, to); break;
      default: pass<0>(radix, done, rest, roots, from, to); break;
    }
    done *= radix;
    from = to;
  }
  return from;
}

}  // namespace
}  // namespace kn::fourier
