#pragma once

#include "codegen_templates/cpu/routines/fourier_tables.h"
#include "codegen_templates/cpu/thread_pool.h"

// Two ways to fill vectors: `Strips` has a line in each lane, and `Line` has neighbouring points of one line.
// Both hold a signal and a spare one, move it to and from a tensor, and transform it at the smooth length.

namespace kn::fourier {
namespace {

/// Some lines of a tensor.
template <class T>
struct Lines {
  T* data;
  i64 step;      ///< From one point of a line to the next.
  i64 lineStep;  ///< From one line to the next.
};

template <class T>
KN_INLINE void exchange(Signal<T>& a, Signal<T>& b) {
  const Signal<T> first = a;
  a = b;
  b = first;
}

/// Point k of the lines becomes the vector at `to + k * pitch`, with zeros in the other lanes.
template <class T>
[[gnu::noinline]] static void readStrip(Lines<T> from, i64 lines, i64 points, T* to, i64 pitch) {
  constexpr int N = kLanes<T>;
  if (from.step != 1 || from.lineStep == 1) {
    KN_ROLLED
    for (i64 k = 0; k < points; ++k) {
      const T* point = from.data + k * from.step;
      store(to + k * pitch,
            from.lineStep == 1 ? loadFirst<N>(point, lines) : loadStrided<N>(point, from.lineStep, lines));
    }
    return;
  }
  KN_ROLLED
  for (i64 k = 0; k < points; k += N) {
    Vector<T> square[N];
    KN_UNROLLED
    for (int i = 0; i < N; ++i)
      square[i] = i < lines ? loadFirst<N>(from.data + i * from.lineStep + k, points - k) : Vector<T>{};
    transposeSquares<N, N, T>(square);
    KN_UNROLLED
    for (int i = 0; i < N; ++i)
      if (k + i < points) store(to + (k + i) * pitch, square[i]);
  }
}

template <class T>
[[gnu::noinline]] static void writeStrip(Lines<T> to, i64 lines, i64 points, const T* from, i64 pitch) {
  constexpr int N = kLanes<T>;
  if (to.step != 1 || to.lineStep == 1) {
    KN_ROLLED
    for (i64 k = 0; k < points; ++k) {
      T* point = to.data + k * to.step;
      const Vector<T> lanes = load<N>(from + k * pitch);
      to.lineStep == 1 ? storeFirst(point, lanes, lines) : storeStrided(point, to.lineStep, lanes, lines);
    }
    return;
  }
  KN_ROLLED
  for (i64 k = 0; k < points; k += N) {
    Vector<T> square[N];
    KN_UNROLLED
    for (int i = 0; i < N; ++i) square[i] = load<N>(from + minimum(k + i, points - 1) * pitch);
    transposeSquares<N, N, T>(square);
    KN_UNROLLED
    for (int i = 0; i < N; ++i)
      if (i < lines) storeFirst(to.data + i * to.lineStep + k, square[i], points - k);
  }
}

template <class T>
struct Strips {
  static constexpr int kPointsPerVector = 1;

  const Tables<T>& tables;
  i64 lines;
  Signal<T> signal;
  Signal<T> spare;

  void read(Lines<T> from, i64 points, T* part) const { readStrip(from, lines, points, part, signal.pitch); }
  void write(Lines<T> to, i64 points, const T* part) const {
    writeStrip(to, lines, points, part, signal.pitch);
  }
  /// Real points go to the two parts in turn.
  void readPairs(Lines<T> from, i64 pairs) const { readStrip(from, lines, 2 * pairs, signal.re, kLanes<T>); }
  void writePairs(Lines<T> to, i64 pairs) const { writeStrip(to, lines, 2 * pairs, signal.re, kLanes<T>); }

  Point<T> factor(Section section, i64 k) const { return tables.sections[section].repeated(k); }
  /// The points from k downwards.
  Point<T> backwardsFrom(i64 k) const { return signal[k]; }

  void transform(bool inverse) {
    const Signal<T> from = signal.swappedIf(inverse);
    const Signal<T> roots = tables.sections[kStripRoots];
    if (transformStrip(tables.plan.smooth, roots, from, spare.swappedIf(inverse), from).re != from.re)
      exchange(signal, spare);
  }

  bool reaches(Lines<T> tensor) const { return tensor.lineStep == 1 && lines == kLanes<T>; }
  /// From one tensor to another, both of which it `reaches`.
  void transform(Signal<T> from, Signal<T> to) const {
    transformStrip(tables.plan.smooth, tables.sections[kStripRoots], from, signal, spare, to);
  }
};

/// It takes the four-step method: transforms down the columns of the line as a matrix, twiddles, a
/// transposition, and transforms down the columns again.
template <class T>
struct Line {
  static constexpr int N = kLanes<T>;
  static constexpr int kPointsPerVector = N;
  static constexpr i64 kStripsPerPoll = 16;

  const Tables<T>& tables;
  Team team;
  T* strips;  ///< The first worker's two.
  i64 stripElements;
  i64 workerElements;
  Signal<T> signal;
  Signal<T> spare;

  void read(Lines<T> from, i64 points, T* part) const { copy(part, 1, from.data, from.step, points); }
  void write(Lines<T> to, i64 points, const T* part) const { copy(to.data, to.step, part, 1, points); }

  void readPairs(Lines<T> from, i64 pairs) const {
    i64 k = 0;
    KN_ROLLED
    for (; from.step == 1 && k + N <= pairs; k += N) {
      const Vector<T> low = load<N>(from.data + 2 * k), high = load<N>(from.data + 2 * k + N);
      signal.set(k, {pick<N, 0, 2>(low, high), pick<N, 1, 2>(low, high)});
    }
    copyStrided(signal.re + k, 1, from.data + 2 * k * from.step, 2 * from.step, pairs - k);
    copyStrided(signal.im + k, 1, from.data + (2 * k + 1) * from.step, 2 * from.step, pairs - k);
  }

  void writePairs(Lines<T> to, i64 pairs) const {
    i64 k = 0;
    KN_ROLLED
    for (; to.step == 1 && k + N <= pairs; k += N) {
      const auto [re, im] = signal[k];
      store(to.data + 2 * k, Lanes<N>::template interleave<N, 0>(re, im));
      store(to.data + 2 * k + N, Lanes<N>::template interleave<N, N / 2>(re, im));
    }
    copyStrided(to.data + 2 * k * to.step, 2 * to.step, signal.re + k, 1, pairs - k);
    copyStrided(to.data + (2 * k + 1) * to.step, 2 * to.step, signal.im + k, 1, pairs - k);
  }

  Point<T> factor(Section section, i64 k) const { return tables.sections[section][k]; }
  Point<T> backwardsFrom(i64 k) const {
    const auto [re, im] = signal[k - (N - 1)];
    return {pick<N, N - 1, -1>(re), pick<N, N - 1, -1>(im)};
  }

  void transform(bool inverse) const { transform(signal.swappedIf(inverse), signal.swappedIf(inverse)); }

  bool reaches(Lines<T> tensor) const { return tensor.step == 1; }
  void transform(Signal<T> from, Signal<T> to) const {
    forEachStrip(tables.plan.columns, [&](i64 column, Signal<T> first, Signal<T> second) {
      transformColumns(from, column, first, second);
    });
    forEachStrip(tables.plan.rows,
                 [&](i64 row, Signal<T> first, Signal<T> second) { transformRows(to, row, first, second); });
  }

 private:
  static void copy(T* to, i64 toStep, const T* from, i64 fromStep, i64 count) {
    if (toStep != 1 || fromStep != 1) return copyStrided(to, toStep, from, fromStep, count);
    __builtin_memcpy(to, from, count * sizeof(T));
  }

  template <class F>
  void forEachStrip(i64 extent, const F& f) const {
    parallelFor(team, ceilDiv(extent, N), [&](i64 strip, int worker) {
      if (isInterrupted(team, strip, kStripsPerPoll)) return;
      T* const own = strips + worker * workerElements;
      f(strip * N, stripAt(own), stripAt(own + stripElements));
    });
  }

  /// Between the two steps, the spare signal's memory holds a strip for each N rows.
  Signal<T> stripOfRows(i64 row) const { return stripAt(spare.re + 2 * row * tables.plan.columns); }

  void transformColumns(Signal<T> line, i64 column, Signal<T> first, Signal<T> second) const {
    const i64 rows = tables.plan.rows, columns = tables.plan.columns, lanes = minimum(N, columns - column);
    Signal<T> strip = {line.re + column, line.im + column, columns};
    if (lanes < N) {
      readStrip<T>({strip.re, columns, 1}, lanes, rows, second.re, second.pitch);
      readStrip<T>({strip.im, columns, 1}, lanes, rows, second.im, second.pitch);
      strip = second;
    }
    strip = transformStrip(rows, tables.sections[kRowRoots], strip, first, second);
    const Signal<T> ofGroup = tables.sections[kGroupRoots].from(column / kWidestVector * rows);
    const Signal<T> ofLanes = tables.sections[kLaneRoots].from(column % kWidestVector);
    KN_ROLLED
    for (i64 row = 0; row < rows; row += N) {
      Vector<T> re[N], im[N];
      KN_UNROLLED
      for (int i = 0; i < N; ++i) {
        const i64 k = minimum(row + i, rows - 1);
        const Point<T> z = strip[k] * (ofGroup.repeated(k) * ofLanes[k * kWidestVector]);
        re[i] = z.re;
        im[i] = z.im;
      }
      transposeSquares<N, N, T>(re);
      transposeSquares<N, N, T>(im);
      const Signal<T> to = stripOfRows(row).from(column);
      KN_UNROLLED
      for (int i = 0; i < N; ++i)
        if (i < lanes) to.set(i, {re[i], im[i]});
    }
  }

  void transformRows(Signal<T> line, i64 row, Signal<T> first, Signal<T> second) const {
    const i64 rows = tables.plan.rows, columns = tables.plan.columns, lanes = minimum(N, rows - row);
    const Signal<T> to = {line.re + row, line.im + row, rows};
    const Signal<T> strip = transformStrip(columns, tables.sections[kColumnRoots], stripOfRows(row), first,
                                           second, lanes == N ? to : Signal<T>{});
    if (lanes == N) return;
    writeStrip<T>({to.re, rows, 1}, lanes, columns, strip.re, strip.pitch);
    writeStrip<T>({to.im, rows, 1}, lanes, columns, strip.im, strip.pitch);
  }
};

}  // namespace
}  // namespace kn::fourier
