#pragma once

#include "codegen_templates/conv.h"
#include "codegen_templates/conv_patches.h"
#include "codegen_templates/conv_winograd.h"
#include "codegen_templates/matmul.h"

#define KN_INSTANTIATE_CONV(T)          \
  KN_INSTANTIATE(conv, T);              \
  KN_INSTANTIATE(convInputGradient, T); \
  KN_INSTANTIATE(convFilterGradient, T)

namespace kn::convolution {

using patches::Block;
using patches::lengthOf;
using patches::Pixels;

/// Enough pixels in a block to repay the work done for each of its rows.
constexpr i64 kBlockPixels = 256;
/// In little memory, a block has fewer pixels rather than fewer rows than about this.
constexpr i64 kFewBlockRows = 32;
/// Output channels are multiplied a band at a time, so that workers can share a small image and change no
/// bit.
constexpr i64 kBandOutputs = 128;
/// A depthwise block is read only once, so it should not outgrow the first-level cache.
constexpr i64 kDepthwiseBytes = 24 << 10;

/// How the patch matrices are cut into blocks, which depends on nothing but the geometry and the allowance.
///
/// A bundle is the channels that are unfolded together: one group, or all of a depthwise convolution, whose
/// groups are too small to take one at a time.
struct Plan {
  WindowGeometry g;
  bool isDepthwise;
  i64 bundles;
  i64 inputs;   ///< Channels of one bundle.
  i64 outputs;  ///< Channels of one bundle.
  i64 taps;
  i64 patch;  ///< The filter's elements for one output channel.
  i64 channelsPerBlock, tapsPerBlock, rowsPerBlock, columnsPerBlock;
  i64 channelBlocks, rowBlocks, columnBlocks, pixelBlocks;
  i64 rowStride;
  u8* scratch;
  i64 workerBytes;
  i64 packingBytes;
};

KN_INLINE i64 filterSize(const WindowGeometry& g) {
  return g.outputChannels * (g.inputChannels / g.groups) * tapCount(g);
}

KN_INLINE bool isEmpty(const WindowGeometry& g) {
  return g.batch == 0 || filterSize(g) == 0 || outputPixels(g) == 0;
}

[[maybe_unused]] static Plan makePlan(const WindowGeometry& g, i64 elementBytes, i64 allowance,
                                      void* scratch) {
  Plan plan = {.g = g, .scratch = static_cast<u8*>(scratch)};
  plan.isDepthwise = g.groups > 1 && g.groups == g.inputChannels && g.groups == g.outputChannels;
  plan.bundles = plan.isDepthwise ? 1 : g.groups;
  plan.inputs = g.inputChannels / plan.bundles;
  plan.outputs = g.outputChannels / plan.bundles;
  plan.taps = tapCount(g);
  plan.patch = g.inputChannels / g.groups * plan.taps;
  plan.workerBytes = scratch::convWorkerBytes(filterSize(g), outputPixels(g), elementBytes, allowance);
  plan.packingBytes = plan.workerBytes / 4 / kCacheLine * kCacheLine;

  const i64 line = kCacheLine / elementBytes;
  const i64 room = (plan.workerBytes - plan.packingBytes) / elementBytes;
  const i64 pixels = minimum(kBlockPixels, room / kFewBlockRows / line * line);
  plan.columnsPerBlock = minimum(g.width.output, pixels);
  plan.rowsPerBlock = evenPart(g.height.output, pixels / g.width.output);
  plan.columnBlocks = ceilDiv(g.width.output, plan.columnsPerBlock);
  plan.rowBlocks = ceilDiv(g.height.output, plan.rowsPerBlock);
  plan.pixelBlocks = g.depth.output * plan.rowBlocks * plan.columnBlocks;
  // The spare line takes what `unfold` overruns.
  plan.rowStride = oddLines(plan.rowsPerBlock * plan.columnsPerBlock + line, elementBytes);

  i64 rows = room / plan.rowStride;
  if (plan.isDepthwise)
    rows = minimum(rows, maximum(plan.taps, kDepthwiseBytes / elementBytes / plan.rowStride));
  plan.tapsPerBlock = evenPart(plan.taps, rows);
  plan.channelsPerBlock = evenPart(plan.inputs, rows / plan.taps);
  plan.channelBlocks = ceilDiv(plan.inputs, plan.channelsPerBlock);
  return plan;
}

KN_INLINE Team teamOf(Team team, const Plan& plan) {
  return teamFor(team, plan.g.batch * outputPixels(plan.g),
                 ceilDiv(filterSize(plan.g), plan.isDepthwise ? 2 : 8));
}

/// One block of one image's patch matrix, and where its operands are.
template <class T>
struct Step {
  Block<T> block;
  i64 rows;
  i64 pixels;
  i64 input;     ///< Offset of the first channel in x.
  i64 output;    ///< Offset of the first pixel in y.
  i64 filter;    ///< Offset of the first row in the filter.
  bool isFirst;  ///< No earlier block adds to the same outputs.
  void* packing;
};

/// Visits the blocks for some channels at some pixels: just one, unless the filter has very many taps.
template <class T, class Visit>
KN_INLINE void forEachStep(const Plan& plan, i64 image, i64 bundle, i64 channelBlock, i64 pixelBlock,
                           int worker, Visit visit) {
  const WindowGeometry& g = plan.g;
  const Pixels pixels = {
      pixelBlock / plan.columnBlocks / plan.rowBlocks,
      blockOf(pixelBlock / plan.columnBlocks % plan.rowBlocks, plan.rowsPerBlock, g.height.output),
      blockOf(pixelBlock % plan.columnBlocks, plan.columnsPerBlock, g.width.output)};
  const Interval channels = blockOf(channelBlock, plan.channelsPerBlock, plan.inputs);
  const i64 firstOutput = plan.isDepthwise ? channels.begin : bundle * plan.outputs;
  u8* const scratch = plan.scratch + worker * plan.workerBytes;
  KN_ROLLED
  for (i64 tap = 0; tap < plan.taps; tap += plan.tapsPerBlock) {
    const Interval taps = {tap, minimum(tap + plan.tapsPerBlock, plan.taps)};
    visit(Step<T>{
        .block = {pixels, lengthOf(channels), taps, reinterpret_cast<T*>(scratch + plan.packingBytes),
                  plan.rowStride},
        .rows = lengthOf(channels) * lengthOf(taps),
        .pixels = patches::countOf(pixels),
        .input = (image * g.inputChannels + bundle * plan.inputs + channels.begin) * inputPixels(g),
        .output = (image * g.outputChannels + firstOutput) * outputPixels(g) + patches::firstOf(g, pixels),
        .filter = bundle * plan.outputs * plan.patch + channels.begin * plan.taps + tap,
        .isFirst = tap == 0 && (plan.isDepthwise || channels.begin == 0),
        .packing = scratch});
  }
}

/// The depthwise form of the product: each channel of y is a weighted sum of its own few rows.
template <class T>
KN_INLINE void weighTaps(const Step<T>& step, const T* filter, T* y, i64 channelSize) {
  constexpr int N = 2 * kLanes<T>;
  const i64 taps = lengthOf(step.block.taps);
  KN_ROLLED
  for (i64 channel = 0; channel < step.block.channels; ++channel, filter += taps, y += channelSize) {
    KN_ROLLED
    for (i64 i = 0; i < step.pixels; i += N) {
      const T* const rows = step.block.data + channel * taps * step.block.rowStride + i;
      Vec<T, N> sum = step.isFirst ? Vec<T, N>{} : loadFirst<N>(y + i, step.pixels - i);
      KN_ROLLED
      for (i64 tap = 0; tap < taps; ++tap)
        sum = fma(splat<N>(filter[tap]), load<N>(rows + tap * step.block.rowStride), sum);
      storeFirst(y + i, sum, step.pixels - i);
    }
  }
}

template <class T>
KN_INLINE void spreadToTaps(const Step<T>& step, const T* filter, const T* dy, i64 channelSize) {
  constexpr int N = kLanes<T>;
  const i64 taps = lengthOf(step.block.taps);
  KN_ROLLED
  for (i64 channel = 0; channel < step.block.channels; ++channel, filter += taps, dy += channelSize) {
    KN_ROLLED
    for (i64 i = 0; i < step.pixels; i += N) {
      T* const rows = step.block.data + channel * taps * step.block.rowStride + i;
      const Vec<T, N> gradient = loadFirst<N>(dy + i, step.pixels - i);
      KN_ROLLED
      for (i64 tap = 0; tap < taps; ++tap) store(rows + tap * step.block.rowStride, gradient * filter[tap]);
    }
  }
}

/// For the output channels in some bands.
template <class T>
KN_INLINE void forwardStep(const Plan& plan, const Step<T>& step, Interval bands, const T* x, const T* filter,
                           T* y) {
  patches::unfold(plan.g, x + step.input, step.block);
  if (plan.isDepthwise) return weighTaps(step, filter + step.filter, y + step.output, outputPixels(plan.g));
  KN_ROLLED
  for (i64 band = bands.begin; band < bands.end; ++band) {
    const Interval outputs = blockOf(band, kBandOutputs, plan.outputs);
    const Product<T> product = {
        lengthOf(outputs),
        step.pixels,
        step.rows,
        {filter + step.filter + outputs.begin * plan.patch, plan.patch, 1},
        {step.block.data, plan.rowStride, 1},
        {y + step.output + outputs.begin * outputPixels(plan.g), outputPixels(plan.g), 1},
        step.isFirst ? Write::Set : Write::Add};
    multiply(Team{}, product, step.packing, plan.packingBytes);
  }
}

template <class T>
KN_INLINE void inputGradientStep(const Plan& plan, const Step<T>& step, const T* dy, const T* filter, T* dx) {
  if (plan.isDepthwise) {
    spreadToTaps(step, filter + step.filter, dy + step.output, outputPixels(plan.g));
  } else {
    const Product<T> product = {step.rows,
                                step.pixels,
                                plan.outputs,
                                {filter + step.filter, 1, plan.patch},
                                {dy + step.output, outputPixels(plan.g), 1},
                                {step.block.data, plan.rowStride, 1},
                                Write::Set};
    multiply(Team{}, product, step.packing, plan.packingBytes);
  }
  patches::fold(plan.g, step.block, dx + step.input);
}

/// Adds to a gradient of the whole filter. One operand of this product must be transposed, and dy is the
/// smaller, but then the result is transposed too: each bundle's filter is [patch, outputs].
template <class T>
KN_INLINE void filterGradientStep(const Plan& plan, const Step<T>& step, const T* x, const T* dy, T* sum,
                                  bool isTransposed) {
  patches::unfold(plan.g, x + step.input, step.block);
  const Matrix<const T> block = {step.block.data, plan.rowStride, 1};
  const Matrix<const T> gradient = {dy + step.output, outputPixels(plan.g), 1};
  const i64 taps = lengthOf(step.block.taps);
  KN_ROLLED
  for (i64 i = 0; i < (plan.isDepthwise ? step.block.channels : 1); ++i) {
    Product<T> product = {plan.outputs, step.rows,          step.pixels,
                          gradient,     block.transposed(), {sum + step.filter, plan.patch, 1},
                          Write::Add};
    if (plan.isDepthwise) {
      product = {taps,
                 1,
                 step.pixels,
                 block.from(i * taps, 0),
                 gradient.from(i, 0).transposed(),
                 {sum + step.filter + i * taps, 1, 1},
                 Write::Add};
    } else if (isTransposed) {
      const i64 row = step.filter % plan.patch;
      product = {
          step.rows, plan.outputs,          step.pixels,
          block,     gradient.transposed(), {sum + step.filter - row + row * plan.outputs, plan.outputs, 1},
          Write::Add};
    }
    multiply(Team{}, product, step.packing, plan.packingBytes);
  }
}

template <class T>
KN_INLINE void sumParts(const Plan& plan, T* parts, i64 count, T* dfilter) {
  constexpr int N = kLanes<T>;
  const i64 size = filterSize(plan.g);
  KN_ROLLED
  for (i64 i = 0; i < size; i += N) {
    Vec<T, N> sum = {};
    KN_ROLLED
    for (i64 part = 0; part < count; ++part) sum += loadFirst<N>(parts + part * size + i, size - i);
    storeFirst(parts + i, sum, size - i);
  }
  const i64 outputs = plan.g.outputChannels / plan.g.groups;
  KN_ROLLED
  for (i64 channel = 0; channel < plan.g.outputChannels; ++channel) {
    const T* const column = parts + channel / outputs * outputs * plan.patch + channel % outputs;
    KN_ROLLED
    for (i64 row = 0; row < plan.patch; ++row) *dfilter++ = column[row * outputs];
  }
}

template <class T>
KN_INLINE void fillWithZeros(T* to, i64 count) {
  if (count > 0) __builtin_memset(to, 0, count * sizeof(T));
}

}  // namespace kn::convolution

namespace kn {
inline namespace KN_TARGET {

template <class T>
void conv(Team team, const WindowGeometry& g, const T* x, const T* filter, T* y, i64 allowance,
          void* scratch) {
  using namespace convolution;
  if (isEmpty(g)) return fillWithZeros(y, g.batch * g.outputChannels * outputPixels(g));
  if (winograd::suits(g) && scratch::winogradWorkerBytes(g.inputChannels, sizeof(T)) <= allowance)
    return winograd::convolve(teamFor(team, g.batch * outputPixels(g), filterSize(g) / 16), g, x, filter, y,
                              scratch);
  const Plan plan = makePlan(g, sizeof(T), minimum(allowance, kConvAllowance), scratch);
  team = teamOf(team, plan);
  const i64 blocks = g.batch * plan.bundles * plan.pixelBlocks;
  const i64 bands = plan.isDepthwise ? 1 : ceilDiv(plan.outputs, kBandOutputs),
            shares = sharesFor(team.workers, blocks, bands);
  parallelFor(team, blocks * shares, [&](i64 task, int worker) {
    const i64 block = task / shares, slab = block / plan.pixelBlocks;
    const Interval own = shareOf(task % shares, shares, bands);
    KN_ROLLED
    for (i64 channelBlock = 0; channelBlock < plan.channelBlocks; ++channelBlock) {
      forEachStep<T>(plan, slab / plan.bundles, slab % plan.bundles, channelBlock, block % plan.pixelBlocks,
                     worker, [&](const Step<T>& step) { forwardStep(plan, step, own, x, filter, y); });
    }
  });
}

template <class T>
void convInputGradient(Team team, const WindowGeometry& g, const T* dy, const T* filter, T* dx, i64 allowance,
                       void* scratch) {
  using namespace convolution;
  if (isEmpty(g)) return fillWithZeros(dx, g.batch * g.inputChannels * inputPixels(g));
  const Plan plan = makePlan(g, sizeof(T), allowance, scratch);
  parallelFor(teamOf(team, plan), g.batch * plan.bundles * plan.channelBlocks, [&](i64 task, int worker) {
    const i64 slab = task / plan.channelBlocks;
    const i64 channelBlock = task % plan.channelBlocks;
    const Interval channels = blockOf(channelBlock, plan.channelsPerBlock, plan.inputs);
    fillWithZeros(dx + (slab * plan.inputs + channels.begin) * inputPixels(g),
                  lengthOf(channels) * inputPixels(g));
    KN_ROLLED
    for (i64 pixelBlock = 0; pixelBlock < plan.pixelBlocks; ++pixelBlock) {
      forEachStep<T>(plan, slab / plan.bundles, slab % plan.bundles, channelBlock, pixelBlock, worker,
                     [&](const Step<T>& step) { inputGradientStep(plan, step, dy, filter, dx); });
    }
  });
}

/// A large filter has blocks enough for the workers. A small one is summed in parts, each over some of the
/// pixels.
template <class T>
void convFilterGradient(Team team, const WindowGeometry& g, const T* x, const T* dy, T* dfilter,
                        i64 allowance, void* scratch) {
  using namespace convolution;
  const i64 size = filterSize(g);
  if (isEmpty(g)) return fillWithZeros(dfilter, size);
  const Plan plan = makePlan(g, sizeof(T), allowance, scratch);
  const i64 blocks = g.batch * plan.pixelBlocks;
  const i64 fitting =
      minimum(minimum(allowance / static_cast<i64>(size * sizeof(T)), kMaxFilterParts), blocks);
  const bool inParts = fitting > 0;
  const i64 parts = inParts ? i64{1} << (63 - __builtin_clzll(fitting)) : 1;
  T* const sums = inParts ? reinterpret_cast<T*>(plan.scratch + team.workers * plan.workerBytes) : dfilter;
  fillWithZeros(sums, parts * size);
  parallelFor(teamOf(team, plan), parts * plan.bundles * plan.channelBlocks, [&](i64 task, int worker) {
    const i64 slab = task / plan.channelBlocks;
    const i64 part = slab / plan.bundles;
    KN_ROLLED
    for (i64 block = blocks * part / parts; block < blocks * (part + 1) / parts; ++block) {
      forEachStep<T>(plan, block / plan.pixelBlocks, slab % plan.bundles, task % plan.channelBlocks,
                     block % plan.pixelBlocks, worker, [&](const Step<T>& step) {
                       filterGradientStep(plan, step, x, dy, sums + part * size, inParts);
                     });
    }
  });
  if (inParts) sumParts(plan, sums, parts, dfilter);
}

}  // namespace KN_TARGET
}  // namespace kn
