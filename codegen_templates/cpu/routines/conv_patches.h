#pragma once

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/common/window_geometry.h"
#include "codegen_templates/cpu/vector.h"

// A convolution is a product of its filter with the patch matrix, which has a row for each channel and tap,
// and a column for each output pixel. That is never made whole: these functions move one block of it.

namespace kn::patches {

/// Consecutive output pixels: whole rows of one layer, or part of one row.
struct Pixels {
  i64 layer;
  Interval rows;
  Interval columns;
};

/// Consecutive rows of the patch matrix: whole channels, or some taps of one channel.
template <class T>
struct Block {
  Pixels pixels;
  i64 channels;
  Interval taps;
  T* data;
  i64 rowStride;
};

KN_INLINE i64 countOf(const Pixels& pixels) { return lengthOf(pixels.rows) * lengthOf(pixels.columns); }

KN_INLINE i64 firstOf(const WindowGeometry& g, const Pixels& pixels) {
  return (pixels.layer * g.height.output + pixels.rows.begin) * g.width.output + pixels.columns.begin;
}

/// The pixels at which one tap lies inside the image, as runs along rows. Offsets are from the channel and
/// from the row of the block.
struct Runs {
  i64 count;
  i64 length;
  i64 imageOffset;
  i64 imageStride;
  i64 blockOffset;
  i64 blockStride;
};

KN_INLINE Runs runsOf(const WindowGeometry& g, const Pixels& pixels, i64 tapZ, i64 tapY, i64 tapX) {
  const i64 z = pixels.layer * g.depth.stride + tapZ * g.depth.dilation - g.depth.padding;
  const i64 y = tapY * g.height.dilation - g.height.padding;
  const i64 x = tapX * g.width.dilation - g.width.padding;
  const Interval rows = stepsInside(y, g.height.stride, g.height.input, pixels.rows);
  const Interval columns = stepsInside(x, g.width.stride, g.width.input, pixels.columns);
  const i64 width = lengthOf(pixels.columns);
  return {.count = z >= 0 && z < g.depth.input && lengthOf(columns) > 0 ? lengthOf(rows) : 0,
          .length = lengthOf(columns),
          .imageOffset = (z * g.height.input + y + rows.begin * g.height.stride) * g.width.input + x +
                         columns.begin * g.width.stride,
          .imageStride = g.height.stride * g.width.input,
          .blockOffset = (rows.begin - pixels.rows.begin) * width + columns.begin - pixels.columns.begin,
          .blockStride = width};
}

/// Where rows are equally far apart on both sides, as under "same" padding, the runs and the gaps between
/// them can move as one, provided that the gaps are then zero.
KN_INLINE Runs joined(const WindowGeometry& g, Runs runs) {
  if (runs.count > 1 && g.width.stride == 1 && runs.imageStride == runs.blockStride) {
    runs.length += (runs.count - 1) * runs.blockStride;
    runs.count = 1;
  }
  return runs;
}

/// Calls `visit(row, runs)` with each tap's row for the block's first channel.
template <class T, class Visit>
KN_INLINE void forEachTap(const WindowGeometry& g, const Block<T>& block, Visit visit) {
  i64 x = block.taps.begin % g.width.kernel;
  i64 y = block.taps.begin / g.width.kernel % g.height.kernel;
  i64 z = block.taps.begin / g.width.kernel / g.height.kernel;
  KN_ROLLED
  for (i64 tap = 0; tap < lengthOf(block.taps); ++tap) {
    visit(block.data + tap * block.rowStride, runsOf(g, block.pixels, z, y, x));
    if (++x < g.width.kernel) continue;
    x = 0;
    if (++y < g.height.kernel) continue;
    y = 0;
    ++z;
  }
}

template <class T>
KN_INLINE void clearGaps(T* row, const Runs& runs) {
  KN_ROLLED
  for (i64 column = runs.length; column < runs.blockStride; ++column) {
    T* const gap = row + runs.blockOffset + column;
    KN_ROLLED
    for (i64 run = 0; run + 1 < runs.count; ++run) gap[run * runs.blockStride] = 0;
  }
}

/// May write up to a vector past the end.
template <class T>
KN_INLINE void clear(T* to, i64 count) {
  Vec<T, kLanes<T>> zero = {};
  asm("" : "+m"(zero));  // Or this short loop would become a call of memset.
  KN_ROLLED
  for (i64 i = 0; i < count; i += kLanes<T>) store(to + i, zero);
}

/// May write zeros up to a vector past the end.
template <class T>
KN_INLINE void copyRun(const T* from, i64 stride, T* to, i64 count) {
  constexpr int N = kLanes<T>;
  i64 i = 0;
  if (stride == 1) {
    KN_ROLLED
    for (; i + N <= count; i += N) store(to + i, load<N>(from + i));
    store(to + i, loadFirst<N>(from + i, count - i));
  } else if (stride == 2) {
    KN_ROLLED
    for (; i + N < count; i += N) store(to + i, pick<N, 0, 2>(load<2 * N>(from + 2 * i)));
    KN_ROLLED
    for (; i < count; i += N) store(to + i, loadStrided<N>(from + 2 * i, 2, count - i));
  } else {
    KN_ROLLED
    for (; i < count; ++i) to[i] = from[i * stride];
  }
}

template <class T>
KN_INLINE void addRun(const T* from, T* to, i64 stride, i64 count) {
  constexpr int N = kLanes<T>;
  i64 i = 0;
  if (stride == 1) {
    KN_ROLLED
    for (; i + N <= count; i += N) store(to + i, load<N>(to + i) + load<N>(from + i));
    storeFirst(to + i, loadFirst<N>(to + i, count - i) + loadFirst<N>(from + i, count - i), count - i);
  } else {
    // The last element is left to the plain loop, because the place after it may lie outside the image.
    KN_ROLLED
    for (; stride == 2 && i + N / 2 < count; i += N / 2) {
      const Vec<T, N> spaced =
          Lanes<N>::template interleave<N, 0>(pick<N>(load<N / 2>(from + i)), Vec<T, N>{});
      store(to + 2 * i, load<N>(to + 2 * i) + spaced);
    }
    KN_ROLLED
    for (; i < count; ++i) to[i * stride] += from[i];
  }
}

/// The places along an axis that some windows span.
KN_INLINE Interval spanOf(const WindowAxis& axis, Interval windows) {
  const i64 last = (windows.end - 1) * axis.stride + (axis.kernel - 1) * axis.dilation - axis.padding;
  return {maximum(windows.begin * axis.stride - axis.padding, 0), minimum(last + 1, axis.input)};
}

/// Fetches what a block reads, in the order of memory. `unfold` would wait for one cache line after another.
template <class T>
KN_INLINE void prefetchInputs(const WindowGeometry& g, const T* image, const Block<T>& block) {
  if (!isPlanar(g) || g.height.dilation * g.width.dilation > 1) return;
  const Interval rows = spanOf(g.height, block.pixels.rows), columns = spanOf(g.width, block.pixels.columns);
  const i64 step = g.height.kernel == 1 ? g.height.stride : 1;
  KN_ROLLED
  for (i64 channel = 0; channel < block.channels; ++channel, image += inputPixels(g)) {
    KN_ROLLED
    for (i64 row = rows.begin; row < rows.end; row += step) {
      KN_ROLLED
      for (i64 column = columns.begin; column < columns.end; column += kCacheLine / sizeof(T))
        __builtin_prefetch(image + row * g.width.input + column, 0, 2);
    }
  }
}

/// Fills the block from the image's channels. Each of its rows needs a spare vector at the end.
template <class T>
[[gnu::noinline]] static void unfold(const WindowGeometry& g, const T* image, const Block<T> block) {
  const i64 stride = g.width.stride;
  const i64 channelSize = inputPixels(g);
  const i64 channelStride = lengthOf(block.taps) * block.rowStride;
  const i64 pixels = countOf(block.pixels);
  prefetchInputs(g, image, block);
  forEachTap(g, block, [&](T* row, const Runs runs) {
    const Runs moved = joined(g, runs);
    const bool isUnbroken = moved.count == 1 || (moved.count > 1 && moved.length == moved.blockStride);
    const i64 begin = isUnbroken ? moved.blockOffset : pixels;
    const i64 end = isUnbroken ? begin + moved.count * moved.length : pixels;
    KN_ROLLED
    for (i64 channel = 0; channel < block.channels; ++channel, row += channelStride) {
      const T* const from = image + channel * channelSize + moved.imageOffset;
      clear(row, begin);
      KN_ROLLED
      for (i64 run = 0; run < moved.count; ++run) {
        copyRun(from + run * moved.imageStride, stride, row + moved.blockOffset + run * moved.blockStride,
                moved.length);
      }
      clear(row + end, pixels - end);
      if (moved.count < runs.count) clearGaps(row, runs);
    }
  });
}

/// Adds each element of the block to the place in the image that `unfold` takes it from. Spoils the block.
template <class T>
[[gnu::noinline]] static void fold(const WindowGeometry& g, const Block<T> block, T* image) {
  const i64 stride = g.width.stride;
  const i64 channelSize = inputPixels(g);
  const i64 channelStride = lengthOf(block.taps) * block.rowStride;
  forEachTap(g, block, [&](T* row, const Runs runs) {
    const Runs moved = joined(g, runs);
    if (moved.count < runs.count) {
      KN_ROLLED
      for (i64 channel = 0; channel < block.channels; ++channel)
        clearGaps(row + channel * channelStride, runs);
    }
    KN_ROLLED
    for (i64 channel = 0; channel < block.channels; ++channel, row += channelStride) {
      T* const to = image + channel * channelSize + moved.imageOffset;
      KN_ROLLED
      for (i64 run = 0; run < moved.count; ++run) {
        addRun(row + moved.blockOffset + run * moved.blockStride, to + run * moved.imageStride, stride,
               moved.length);
      }
    }
  });
}

}  // namespace kn::patches
