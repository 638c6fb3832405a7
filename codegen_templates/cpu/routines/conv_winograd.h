#pragma once

#include "codegen_templates/cpu/routines/conv_forward.h"
#include "codegen_templates/cpu/routines/conv_winograd_transforms.h"

// Winograd's F(2 x 2, 3 x 3). A tile of 2 x 2 outputs takes 16 multiplications for each pair of channels,
// where the plain sum takes 36: the tile's 4 x 4 inputs and the filter are each transformed to 16 points,
// each point is a matrix product over the channels, and the 16 results are transformed back.
//
// A worker transforms the inputs of a block of tiles. It then transforms a strip of filters at a time, and
// takes it through that block. Filters that had been transformed beforehand would be 16 / 9 as much to fetch
// from memory. Workers share no scratch, which would have to move between their caches.
//
// The transforms subtract, so an infinity turns to NaN, and a large number may overflow where the plain sum
// would not. Either shows as an output that is not finite, and its channel of the block then takes the plain
// sums.

namespace kn::winograd {

KN_INLINE bool suits(const WindowGeometry& g) {
  const auto isPlain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return isPlain(g.height) && isPlain(g.width) && isPlanar(g) && g.groups == 1 &&
         minimum(g.inputChannels, g.outputChannels) >= kThresholds.minWinogradChannels &&
         outputPixels(g) >= kThresholds.minWinogradPixels;
}

constexpr i64 kClaimedAhead = 3;  ///< Channels.

template <class T>
KN_INLINE void claimInputs(const Block<T>& block, i64 channel) {
  KN_ROLLED
  for (i64 tile = 0; tile < block.pitch; tile += kCacheLine / sizeof(T)) {
    KN_UNROLLED
    for (int i = 0; i < kWinogradPoints; ++i)
      claim(block.inputs + i * block.pointStride + channel * block.pitch + tile);
  }
}

/// The block's outputs in one channel, by the definition.
template <class T>
[[gnu::noinline]] static void sumPlainly(const Block<T>& block, const T* filter, i64 channel) {
  constexpr int N = kLanes<T>;
  const WindowGeometry& g = block.g;
  forEachRun(block, [&](const Run& run) {
    const i64 end = minimum(2 * run.columns.end, g.width.output);
    T* const plane = block.y + (run.image * g.outputChannels + channel) * outputPixels(g);
    KN_ROLLED
    for (i64 row = 2 * run.row; row < minimum(2 * run.row + 2, g.height.output); ++row) {
      KN_ROLLED
      for (i64 column = 2 * run.columns.begin; column < end; column += N) {
        Vec<T, N> sum = {};
        KN_ROLLED
        for (i64 tap = 0; tap < kTaps; ++tap) {
          const i64 source = row + tap / 3 - g.height.padding;
          if (source < 0 || source >= g.height.input) continue;
          const ColumnSpan<T> columns(column + tap % 3 - g.width.padding, g.width.input);
          const T* from = block.x + run.image * g.inputChannels * inputPixels(g) + source * g.width.input;
          KN_ROLLED
          for (i64 input = 0; input < g.inputChannels; ++input, from += inputPixels(g))
            sum = fma(splat<N>(filter[input * kTaps + tap]), columns.read(from, 0), sum);
        }
        storeFirst(plane + row * g.width.output + column, sum, end - column);
      }
    }
  });
}

/// Runs the epilogue on the longest stretches of pixels that the block has.
template <class T>
KN_INLINE void finish(const Block<T>& block, Interval channels, const Epilogue& epilogue) {
  const i64 height = block.g.height.output, width = block.g.width.output;
  i64 image = block.firstRun.image;
  Interval stretch = {};
  forEachRun(block, [&](const Run& run) {
    KN_ROLLED
    for (i64 row = 2 * run.row; row < minimum(2 * run.row + 2, height); ++row) {
      const i64 begin = row * width + 2 * run.columns.begin;
      if (run.image != image || begin != stretch.end) {
        if (lengthOf(stretch) > 0) epilogue(image, channels, stretch);
        image = run.image, stretch.begin = begin;
      }
      stretch.end = row * width + minimum(2 * run.columns.end, width);
    }
  });
  epilogue(image, channels, stretch);
}

template <class T>
KN_INLINE void claimOutputs(const Block<T>& block, i64 channel) {
  const WindowGeometry& g = block.g;
  forEachRun(block, [&](const Run& run) __attribute__((always_inline)) {
    T* const upper =
        block.y + (run.image * g.outputChannels + channel) * outputPixels(g) + 2 * run.row * g.width.output;
    KN_ROLLED
    for (i64 i = 2 * run.columns.begin; i < 2 * run.columns.end; i += kCacheLine / sizeof(T))
      claim(upper + i), claim(upper + g.width.output + i);
  });
}

template <class T>
[[gnu::noinline]] static void multiplyStrip(const Block<T>& block, const T* filter, Interval outputs) {
  const i64 channels = block.g.inputChannels, rows = lengthOf(outputs), filterSize = channels * kTaps;
  const i64 pitch = oddLines(channels, sizeof(T));
  KN_ROLLED
  for (i64 row = 0; row < rows; ++row) {
    transformFilters(filter + (outputs.begin + row) * filterSize, channels,
                     block.filters + row * kWinogradPoints * pitch, pitch);
  }
  KN_ROLLED
  for (i64 point = 0; point < kWinogradPoints; ++point) {
    if (point < rows) claimOutputs(block, outputs.begin + point);
    // Each point fetches its share of the next strip's filters.
    const strips::Upcoming<T> upcoming = {
        filter + outputs.end * filterSize + filterSize * point / kWinogradPoints, filterSize,
        ceilDiv(kCacheLine / sizeof(T) * kTaps, kWinogradPoints)};
    strips::multiply<T>({.rows = rows,
                         .filters = block.filters + point * pitch,
                         .filterStride = kWinogradPoints * pitch,
                         .sums = block.products + point * kProductPitch<T>,
                         .sumStride = kWinogradPoints * kProductPitch<T>,
                         .upcoming = upcoming},
                        {.depth = channels,
                         .pixels = lengthOf(block.tiles),
                         .data = block.inputs + point * block.pointStride,
                         .rowStride = block.pitch,
                         .loosePixels = block.loosePixels,
                         .loose = block.loose(point)});
  }
  KN_ROLLED
  for (i64 output = outputs.begin; output < outputs.end; ++output) {
    const T* const products = block.products + (output - outputs.begin) * kWinogradPoints * kProductPitch<T>;
    if (!transformOutputs(block, products, output)) sumPlainly(block, filter + output * filterSize, output);
  }
}

/// The epilogue must not need planes.
template <class T>
KN_INLINE void convolve(Team team, const WindowGeometry& g, const T* x, const T* filter, T* y,
                        const Epilogue& epilogue, void* scratch) {
  constexpr i64 kLine = kCacheLine / sizeof(T);
  const i64 channels = g.inputChannels, rows = ceilDiv(g.height.output, 2),
            columns = ceilDiv(g.width.output, 2);
  const i64 count = g.batch * rows * columns;
  // Blocks are whole cache lines of tiles, but the last takes what is left over.
  const i64 loose = strips::loosePixelsOf<T>(channels, count),
            lines = maximum(ceilDiv(count - loose, kLine), 1);
  const i64 blocks = ceilDiv(lines, scratch::winogradTiles(channels, sizeof(T)) / kLine);
  // The scratch may have last held what another core wrote, which matters if each worker fills it but once.
  const bool claims = team.workers > 1 && blocks < 4 * team.workers;
  const auto convolveBlock = [&](i64 number, Interval own, int worker) {
    const Interval share = shareOf(number, blocks, lines);
    const bool isLast = number + 1 == blocks;
    const Interval tiles = {share.begin * kLine, isLast ? count : share.end * kLine};
    const i64 loosePixels = isLast ? loose : 0, pitch = roundUp(lengthOf(tiles) - loosePixels, kLanes<T>);
    T* const products =
        static_cast<T*>(scratch) + worker * (scratch::winogradWorkerBytes(channels, sizeof(T)) / sizeof(T));
    const Block<T> block = {
        .g = g,
        .x = x,
        .y = y,
        .tiles = tiles,
        .firstRun = {tiles.begin / columns / rows, tiles.begin / columns % rows, {tiles.begin % columns}},
        .loosePixels = loosePixels,
        .pitch = pitch,
        .pointStride = oddLines(channels * (pitch + loosePixels) + 2 * kLanes<T>, sizeof(T)),
        .inputs = products + scratch::winogradFilterBytes(channels, sizeof(T)) / sizeof(T),
        .filters = products + kMaxStripFilters * kWinogradPoints * kProductPitch<T> + kLine,
        .products = products};
    KN_ROLLED
    for (i64 channel = 0; channel < channels; ++channel) {
      if (claims && channel + kClaimedAhead < channels) claimInputs(block, channel + kClaimedAhead);
      transformInputs(block, channel);
    }
    KN_ROLLED
    for (i64 strip = own.begin; strip < own.end; ++strip) {
      const Interval outputs = blockOf(strip, strips::kRows, g.outputChannels);
      multiplyStrip(block, filter, outputs);
      finish(block, outputs, epilogue);
    }
  };
  convolution::shareStrips(team, blocks, ceilDiv(g.outputChannels, strips::kRows), convolveBlock);
}

}  // namespace kn::winograd
