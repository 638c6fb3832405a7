#pragma once

#include "codegen_templates/cpu/routines/conv_patches.h"
#include "codegen_templates/cpu/routines/matmul_packing.h"

// Winograd's F(2 x 2, 3 x 3). A tile of 2 x 2 outputs takes 16 multiplications for each pair of channels,
// where the plain sum takes 36: the tile's 4 x 4 inputs and the filter are each transformed to 16 points,
// each point is a matrix product over the channels, and the 16 results are transformed back.
//
// A worker transforms the inputs of as many blocks of tiles as it has room for. It then transforms a few
// filters at a time, and takes them through all those blocks. Workers share no scratch, which would have to
// move between their caches.
//
// The transforms subtract, so an infinity turns to NaN, and a large number may overflow where the plain sum
// would not. Either shows as an output that is not finite, and the caller then takes the plain sums.

namespace kn::winograd {

using patches::countOf;
using patches::Pixels;

constexpr int kSide = 4;
/// Input channels that are unfolded together.
constexpr i64 kBundle = 8;

template <class T>
struct Plan {
  WindowGeometry g;
  const T* x;
  const T* filter;
  T* y;
  i64 tileRows, tileColumns;
  i64 rowsPerBlock, columnsPerBlock;
  i64 columnBlocks, blocksPerImage;
  i64 pointStride;  ///< Between the packed [channel, tile] matrices of a block's points.
};

KN_INLINE bool suits(const WindowGeometry& g) {
  const auto isPlain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return isPlain(g.height) && isPlain(g.width) && g.depth.input * g.depth.kernel * g.depth.output == 1 &&
         g.depth.padding == 0 && g.groups == 1 &&
         minimum(g.inputChannels, g.outputChannels) >= kThresholds.minWinogradChannels &&
         outputPixels(g) >= kThresholds.minWinogradPixels;
}

/// The tiles of one block, counted over all images.
template <class T>
KN_INLINE Pixels tilesOf(const Plan<T>& plan, i64 block) {
  const i64 place = block % plan.blocksPerImage;
  return {0, blockOf(place / plan.columnBlocks, plan.rowsPerBlock, plan.tileRows),
          blockOf(place % plan.columnBlocks, plan.columnsPerBlock, plan.tileColumns)};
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
  const V ends = (g[0] + g[2 * step]) * V(0.5), middle = g[step] * V(0.5);
  g[3 * step] = g[2 * step];
  g[step] = ends + middle, g[2 * step] = ends - middle;
}

template <class V>
KN_INLINE void transformOutput(V* m, int step) {
  m[0] = m[0] + m[step] + m[2 * step];
  m[step] = m[step] - m[2 * step] - m[3 * step];
}

/// Unfolds windows of 2 x 4 for one more row of tiles, since a tile's lower half is the upper half of the
/// next.
template <class T>
[[gnu::noinline]] static void transformInputs(const Plan<T>& plan, i64 block, Interval channels, T* points,
                                              T* unfolded) {
  constexpr int N = kLanes<T>;
  constexpr i64 kTaps = 2 * kSide,
                kPitch = kWinogradBlockTiles + kThresholds.winogradBlockColumns + 2 * kCacheLine / sizeof(T);
  WindowGeometry halves = plan.g;
  halves.height = {plan.g.height.input, plan.tileRows + 1, 2, 2, plan.g.height.padding};
  halves.width = {plan.g.width.input, plan.tileColumns, kSide, 2, plan.g.width.padding};
  Pixels tiles = tilesOf(plan, block);
  const i64 count = countOf(tiles), below = lengthOf(tiles.columns);
  ++tiles.rows.end;
  const i64 firstPlane = block / plan.blocksPerImage * plan.g.inputChannels + channels.begin;
  patches::unfold(halves, plan.x + firstPlane * inputPixels(plan.g),
                  patches::Block<T>{tiles, lengthOf(channels), {0, kTaps}, unfolded, kPitch});

  const product::Panels<T> panels = product::packedLayout<T>(points, plan.g.inputChannels, count);
  const i64 pointStride = plan.pointStride;
  KN_ROLLED
  for (i64 channel = channels.begin; channel < channels.end; ++channel, unfolded += kTaps * kPitch) {
    KN_ROLLED
    for (i64 tile = 0; tile < count; tile += N) {
      Vec<T, N> d[kWinogradPoints];
      KN_UNROLLED
      for (int i = 0; i < kWinogradPoints; ++i)
        d[i] = load<N>(unfolded + i % kTaps * kPitch + i / kTaps * below + tile);
      KN_UNROLLED
      for (int i = 0; i < kSide; ++i) transformInput(d + i, kSide);
      T* to = const_cast<T*>(vectorAt(panels, tile / N)) + channel * panels.rowStride;
      KN_UNROLLED
      for (int i = 0; i < kWinogradPoints; ++i, to += pointStride) {
        if (i % kSide == 0) transformInput(d + i, 1);
        store(to, d[i]);
      }
    }
  }
}

/// One output channel's filter, as a row of `pitch` for each point.
template <class T>
[[gnu::noinline]] static void transformFilters(const T* filter, i64 channels, T* points, i64 pitch, T* taps) {
  constexpr int N = kLanes<T>;
  const product::Panels<T> panels = product::pack<T>(9, channels, {filter, 1, 9}, taps);
  KN_ROLLED
  for (i64 channel = 0; channel < channels; channel += N) {
    Vec<T, N> g[kWinogradPoints];
    KN_UNROLLED
    for (int i = 0; i < 9; ++i)
      g[i / 3 * kSide + i % 3] = load<N>(vectorAt(panels, channel / N) + i * panels.rowStride);
    KN_UNROLLED
    for (int i = 0; i < 3; ++i) transformFilter(g + i, kSide);
    T* to = points + channel;
    KN_UNROLLED
    for (int i = 0; i < kWinogradPoints; ++i, to += pitch) {
      if (i % kSide == 0) transformFilter(g + i, 1);
      store(to, g[i]);
    }
  }
}

template <class T>
constexpr i64 kProductPitch = kWinogradBlockTiles + kCacheLine / sizeof(T);

/// From a row of products for each point, to one channel of an image. Tells whether all of it is finite.
template <class T>
[[gnu::noinline]] static bool transformOutputs(const WindowGeometry& g, Pixels tiles, const T* products,
                                               T* plane) {
  constexpr int N = kLanes<T>;
  const i64 columns = lengthOf(tiles.columns), height = g.height.output, width = g.width.output;
  const i64 end = minimum(2 * tiles.columns.end, width);
  Vec<T, 2 * N> zeroIfFinite = {};
  KN_ROLLED
  for (i64 row = tiles.rows.begin; row < tiles.rows.end; ++row, products += columns) {
    KN_ROLLED
    for (i64 column = 0; column < columns; column += N) {
      Vec<T, N> m[kWinogradPoints];
      KN_UNROLLED
      for (int i = 0; i < kWinogradPoints; ++i) {
        m[i] = load<N>(products + i * kProductPitch<T> + column);
        if (i % kSide == kSide - 1) transformOutput(m + i + 1 - kSide, 1);
      }
      transformOutput(m, kSide);
      transformOutput(m + 1, kSide);
      const i64 first = 2 * (tiles.columns.begin + column);
      KN_UNROLLED
      for (int i = 0; i < 2; ++i) {
        if (2 * row + i == height) break;
        const auto pairs =
            pick<2 * N>(Lanes<N>::template interleave<N, 0>(m[i * kSide], m[i * kSide + 1]),
                        Lanes<N>::template interleave<N, N / 2>(m[i * kSide], m[i * kSide + 1]));
        storeFirst(plane + (2 * row + i) * width + first, pairs, end - first);
        zeroIfFinite += keepFirst(pairs * T{0}, end - first, T{0});
      }
    }
  }
  return reduceSum(zeroIfFinite) == 0;
}

template <class T>
[[gnu::noinline]] static bool multiplyBlocks(const Plan<T>& plan, Interval blocks, Interval outputs,
                                             const T* points, T* scratch) {
  const WindowGeometry& g = plan.g;
  const i64 channels = g.inputChannels, rows = lengthOf(outputs), pitch = oddLines(channels, sizeof(T));
  T* const filters = scratch;
  T* const products = filters + rows * kWinogradPoints * pitch;
  KN_ROLLED
  for (i64 row = 0; row < rows; ++row)
    transformFilters(plan.filter + (outputs.begin + row) * channels * 9, channels,
                     filters + row * kWinogradPoints * pitch, pitch, products);

  bool isFinite = true;
  KN_ROLLED
  for (i64 block = blocks.begin; block < blocks.end; ++block) {
    const Pixels tiles = tilesOf(plan, block);
    KN_ROLLED
    for (i64 point = 0; point < kWinogradPoints; ++point, points += plan.pointStride) {
      matmulPacked<T>(Team{}, rows, roundUp(countOf(tiles), kLanes<T>), channels,
                      {filters + point * pitch, kWinogradPoints * pitch, 1}, points,
                      {products + point * kProductPitch<T>, kWinogradPoints * kProductPitch<T>, 1});
    }
    const i64 firstPlane = block / plan.blocksPerImage * g.outputChannels + outputs.begin;
    KN_ROLLED
    for (i64 row = 0; row < rows; ++row)
      isFinite &= transformOutputs(g, tiles, products + row * kWinogradPoints * kProductPitch<T>,
                                   plan.y + (firstPlane + row) * outputPixels(g));
  }
  return isFinite;
}

/// Tells whether all of y is finite. If not, y may be wrong.
template <class T>
KN_INLINE bool convolve(Team team, const WindowGeometry& g, const T* x, const T* filter, T* y,
                        void* scratch) {
  const i64 channels = g.inputChannels, room = scratch::winogradInputBytes(channels, sizeof(T)) / sizeof(T);
  const i64 mostTiles =
      minimum(room / (kWinogradPoints * channels) / kMinWinogradBlockTiles * kMinWinogradBlockTiles,
              kWinogradBlockTiles);
  Plan<T> plan = {g, x, filter, y, ceilDiv(g.height.output, 2), ceilDiv(g.width.output, 2)};
  plan.columnsPerBlock = evenPart(plan.tileColumns, kThresholds.winogradBlockColumns);
  plan.rowsPerBlock = evenPart(plan.tileRows, mostTiles / plan.columnsPerBlock);
  plan.columnBlocks = ceilDiv(plan.tileColumns, plan.columnsPerBlock);
  plan.blocksPerImage = ceilDiv(plan.tileRows, plan.rowsPerBlock) * plan.columnBlocks;
  const i64 tiles = plan.rowsPerBlock * plan.columnsPerBlock;
  plan.pointStride = oddLines(
      channels * roundUp(tiles, tiles < product::kPanelWidth<T> ? kLanes<T> : product::kPanelWidth<T>),
      sizeof(T));

  const i64 blockSize = kWinogradPoints * plan.pointStride, blockCount = g.batch * plan.blocksPerImage;
  const i64 runs =
      minimum(roundUp(ceilDiv(blockCount, maximum(room / blockSize, 1)), team.workers), blockCount);
  const i64 bands = ceilDiv(g.outputChannels, kWinogradFilters),
            shares = sharesFor(team.workers, runs, bands);
  bool isFinite = true;
  parallelFor(team, runs * shares, [&](i64 task, int worker) {
    if (isInterrupted(team)) return;
    T* const rest =
        static_cast<T*>(scratch) + worker * (scratch::winogradWorkerBytes(channels, sizeof(T)) / sizeof(T));
    T* const points = rest + scratch::winogradFilterBytes(channels, sizeof(T)) / sizeof(T);
    const Interval blocks = shareOf(task / shares, runs, blockCount),
                   own = shareOf(task % shares, shares, bands);
    KN_ROLLED
    for (i64 block = blocks.begin; block < blocks.end; ++block) {
      KN_ROLLED
      for (i64 bundle = 0; bundle * kBundle < channels; ++bundle)
        transformInputs(plan, block, blockOf(bundle, kBundle, channels),
                        points + (block - blocks.begin) * blockSize, rest);
    }
    KN_ROLLED
    for (i64 band = own.begin; band < own.end; ++band) {
      if (!multiplyBlocks(plan, blocks, blockOf(band, kWinogradFilters, g.outputChannels), points, rest))
        __atomic_store_n(&isFinite, false, __ATOMIC_RELAXED);
    }
  });
  return isFinite;
}

}  // namespace kn::winograd
