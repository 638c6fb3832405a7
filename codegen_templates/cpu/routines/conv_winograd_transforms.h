#pragma once

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/common/window_geometry.h"
#include "codegen_templates/cpu/routines/window_columns.h"

// A block of Winograd's tiles, and the transforms of its inputs, filters and outputs. See conv_winograd.h.

namespace kn::winograd {

constexpr int kSide = 4;
constexpr int kTaps = 9;

/// Neighbouring tiles of one row.
struct Run {
  i64 image;
  i64 row;
  Interval columns;
  i64 place;  ///< Of the first, in its block.
};

/// Consecutive tiles, counted over all images, and a worker's scratch for them.
template <class T>
struct Block {
  const WindowGeometry& g;
  const T* x;
  T* y;
  Interval tiles;
  Run firstRun;
  i64 loosePixels;
  i64 pitch;        ///< Of the tiles that are not loose.
  i64 pointStride;  ///< Between the matrices of `inputs`.
  T* inputs;        ///< For each point, [channel, tile] and then [loose tile, channel].
  T* filters;       ///< [filter, point, channel]
  T* products;      ///< [filter, point, tile]

  [[gnu::always_inline]] T* loose(i64 point) const {
    return inputs + point * pointStride + g.inputChannels * pitch + 2 * kLanes<T>;
  }
};

template <class T>
constexpr i64 kProductPitch = kWinogradBlockTiles + kCacheLine / sizeof(T);

template <class T, class Visit>
KN_INLINE void forEachRun(const Block<T>& block, Visit visit) {
  const i64 rows = ceilDiv(block.g.height.output, 2), columns = ceilDiv(block.g.width.output, 2);
  const i64 count = lengthOf(block.tiles);
  KN_ROLLED
  for (Run run = block.firstRun; run.place < count; run.columns.begin = 0) {
    run.columns.end = minimum(run.columns.begin + count - run.place, columns);
    visit(run);
    run.place += lengthOf(run.columns);
    if (++run.row == rows) run.row = 0, ++run.image;
  }
}

// The transforms along one axis, in place.

template <class V>
KN_INLINE void transformInput(V* d, int step) {
  const V first = d[0] - d[2 * step], sum = d[step] + d[2 * step], difference = d[2 * step] - d[step];
  d[3 * step] = d[step] - d[3 * step];
  d[0] = first, d[step] = sum, d[2 * step] = difference;
}

template <class V>
KN_INLINE void transformFilter(V* g, int step) {
  const V ends = (g[0] + g[2 * step]) * V(0.5), middle = g[step];
  g[3 * step] = g[2 * step];
  g[step] = fma(middle, V(0.5), ends), g[2 * step] = fma(middle, V(-0.5), ends);
}

template <class V>
KN_INLINE void transformOutput(V* m, int step) {
  m[0] = m[0] + m[step] + m[2 * step];
  m[step] = m[step] - m[2 * step] - m[3 * step];
}

/// Each store runs over into places that are written later, and the loose tiles are saved from there.
template <class T>
[[gnu::noinline]] static void transformInputs(const Block<T>& block, i64 channel) {
  constexpr int N = kLanes<T>;
  const WindowAxis height = block.g.height, width = block.g.width;
  const i64 pointStride = block.pointStride, channels = block.g.inputChannels;
  const i64 ahead = 2 * inputPixels(block.g);  // Of the prefetches.
  T* const points = block.inputs + channel * block.pitch;
  forEachRun(block, [&](const Run& run) __attribute__((always_inline)) {
    const i64 top = 2 * run.row - height.padding;
    const T* const first = block.x + ((run.image * channels + channel) * height.input + top) * width.input;
    KN_ROLLED
    for (i64 tile = 0; tile < lengthOf(run.columns); tile += N) {
      const i64 column = 2 * (run.columns.begin + tile) - width.padding;
      const WindowColumns<T, 2> left(column, width.input), right(column + 2, width.input);
      Vec<T, N> d[kWinogradPoints] = {};
      KN_UNROLLED
      for (int i = 0; i < kSide; ++i) {
        if (top + i < 0 || top + i >= height.input) continue;
        const T* const row = first + i * width.input;
        if (i >= 2) __builtin_prefetch(row + column + ahead), __builtin_prefetch(row + column + N + ahead);
        Vec<T, N>* const to = d + i * kSide;
        to[0] = left.read(row), to[1] = left.template read<1>(row);
        to[2] = right.read(row), to[3] = right.template read<1>(row);
        transformInput(to, 1);
      }
      KN_UNROLLED
      for (int i = 0; i < kSide; ++i) transformInput(d + i, kSide);
      T* to = points + run.place + tile;
      KN_UNROLLED
      for (int i = 0; i < kWinogradPoints; ++i, to += pointStride) store(to, d[i]);
    }
  });
  KN_ROLLED
  for (i64 i = 0; i < block.loosePixels; ++i) {
    KN_ROLLED
    for (i64 point = 0; point < kWinogradPoints; ++point)
      block.loose(point)[i * channels + channel] = points[point * pointStride + block.pitch + i];
  }
}

/// Deals the lanes of three vectors out to three, in turn.
template <class T, int N>
KN_INLINE void deal(const Vec<T, N>* from, int fromStep, Vec<T, N>* to, int toStep) {
  const auto first = pick<2 * N>(from[0], from[fromStep]), last = pick<2 * N>(from[2 * fromStep]);
  to[0] = pick<N, 0, 3>(first, last);
  to[toStep] = pick<N, 1, 3>(first, last);
  to[2 * toStep] = pick<N, 2, 3>(first, last);
}

/// One output channel's filter, as a row of `pitch` for each point.
template <class T>
[[gnu::noinline]] static void transformFilters(const T* filter, i64 channels, T* points, i64 pitch) {
  constexpr int N = kLanes<T>;
  KN_ROLLED
  for (i64 channel = 0; channel < channels; channel += N, filter += kTaps * N) {
    Vec<T, N> stored[kTaps], columns[kTaps], g[kWinogradPoints];
    if (channel + N <= channels) {
      KN_UNROLLED
      for (int i = 0; i < kTaps; ++i) stored[i] = load<N>(filter + i * N);
    } else {
      KN_UNROLLED
      for (int i = 0; i < kTaps; ++i)
        stored[i] = loadFirst<N>(filter + i * N, (channels - channel) * kTaps - i * N);
    }
    KN_UNROLLED
    for (int i = 0; i < 3; ++i) deal(stored + 3 * i, 1, columns + i, 3);
#if defined(KN_AVX512)
    KN_UNROLLED
    for (Vec<T, N>& column : columns)
      asm("" : "+v"(column));  // Or two short rounds would become one long one.
#endif
    KN_UNROLLED
    for (int i = 0; i < 3; ++i) {
      deal(columns + 3 * i, 1, g + i, kSide);
      transformFilter(g + i, kSide);
    }
    T* to = points + channel;
    KN_UNROLLED
    for (int i = 0; i < kWinogradPoints; ++i, to += pitch) {
      if (i % kSide == 0) transformFilter(g + i, 1);
      store(to, g[i]);
    }
  }
}

/// From a row of products for each point, to one channel of y. Tells whether all of it is finite.
template <class T>
[[gnu::noinline]] static bool transformOutputs(const Block<T>& block, const T* products, i64 channel) {
  constexpr int N = kLanes<T>;
  const i64 height = block.g.height.output, width = block.g.width.output, channels = block.g.outputChannels;
  Vec<T, N> zeroIfFinite = {};
  forEachRun(block, [&](const Run& run) __attribute__((always_inline)) {
    T* const upper = block.y + ((run.image * channels + channel) * height + 2 * run.row) * width;
    const i64 end = minimum(2 * run.columns.end, width), count = lengthOf(run.columns);
    KN_ROLLED
    for (i64 tile = 0; tile < count; tile += N) {
      Vec<T, N> m[kWinogradPoints];
      KN_UNROLLED
      for (int i = 0; i < kWinogradPoints; ++i) {
        m[i] = load<N>(products + i * kProductPitch<T> + run.place + tile);
        if (i % kSide == kSide - 1) transformOutput(m + i + 1 - kSide, 1);
      }
      transformOutput(m, kSide);
      transformOutput(m + 1, kSide);
      zeroIfFinite += keepFirst((m[0] + m[1] + (m[kSide] + m[kSide + 1])) * T{0}, count - tile, T{0});
      const i64 first = 2 * (run.columns.begin + tile);
      KN_UNROLLED
      for (int i = 0; i < 2; ++i) {
        if (2 * run.row + i == height) break;
        const auto pairs =
            pick<2 * N>(Lanes<N>::template interleave<N, 0>(m[i * kSide], m[i * kSide + 1]),
                        Lanes<N>::template interleave<N, N / 2>(m[i * kSide], m[i * kSide + 1]));
        storeFirst(upper + i * width + first, pairs, end - first);
      }
    }
  });
  return reduceSum(zeroIfFinite) == 0;
}

}  // namespace kn::winograd
