#pragma once

#include "codegen_templates/common/matrix.h"
#include "codegen_templates/cpu/routines/conv_patches.h"
#include "codegen_templates/cpu/thread_pool.h"

// How a convolution and its gradients walk the patch matrix, a block at a time.

namespace kn::convolution {

using patches::Block;
using patches::Pixels;

/// How the patch matrices are cut into blocks, which depends on nothing but the geometry and the quota.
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

[[maybe_unused]] static Plan makePlan(WindowGeometry g, i64 elementBytes, i64 quota, void* scratch) {
  if (isPointwise(g))
    g = {g.batch, g.inputChannels, g.outputChannels, g.groups, {}, {}, {inputPixels(g), inputPixels(g)}};
  Plan plan = {.g = g, .scratch = static_cast<u8*>(scratch)};
  plan.isDepthwise = g.groups == g.inputChannels && g.groups == g.outputChannels;
  plan.bundles = plan.isDepthwise ? 1 : g.groups;
  plan.inputs = g.inputChannels / plan.bundles;
  plan.outputs = g.outputChannels / plan.bundles;
  plan.taps = tapCount(g);
  plan.patch = g.inputChannels / g.groups * plan.taps;
  plan.workerBytes = scratch::convWorkerBytes(filterSize(g), outputPixels(g), elementBytes, quota);
  plan.packingBytes = plan.workerBytes / 4 / kCacheLine * kCacheLine;

  const i64 line = kCacheLine / elementBytes;
  const i64 room = (plan.workerBytes - plan.packingBytes) / elementBytes;
  const i64 pixels = minimum(kThresholds.blockPixels, room / kThresholds.fewBlockRows / line * line);
  plan.columnBlocks = ceilDiv(g.width.output, pixels);
  if (plan.columnBlocks > 1)  // An even number is shared evenly.
    plan.columnBlocks = minimum(roundUp(plan.columnBlocks, 2), ceilDiv(g.width.output, line));
  plan.columnsPerBlock = minimum(g.width.output, roundUp(ceilDiv(g.width.output, plan.columnBlocks), line));
  plan.rowsPerBlock = evenPart(g.height.output, pixels / g.width.output);
  plan.rowBlocks = ceilDiv(g.height.output, plan.rowsPerBlock);
  plan.pixelBlocks = g.depth.output * plan.rowBlocks * plan.columnBlocks;
  // The spare line takes what `unfold` overruns.
  plan.rowStride = oddLines(plan.rowsPerBlock * plan.columnsPerBlock + line, elementBytes);

  i64 rows = room / plan.rowStride;
  if (plan.isDepthwise)
    rows = minimum(rows, maximum(plan.taps, kThresholds.depthwiseBytes / elementBytes / plan.rowStride));
  plan.tapsPerBlock = evenPart(plan.taps, rows);
  plan.channelsPerBlock = evenPart(plan.inputs, rows / plan.taps);
  plan.channelBlocks = ceilDiv(plan.inputs, plan.channelsPerBlock);
  return plan;
}

constexpr i64 kBlocksPerPoll = 16;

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
  bool isLast;   ///< No later one does.
  void* packing;
};

/// Whether the input serves as the patch matrix where it lies, as that of a 1 x 1 convolution can.
template <class T>
KN_INLINE bool isOwnPatchMatrix(const Plan& plan) {
  constexpr i64 kCriticalStride = 8 << 10;  // Rows a multiple of this apart evict each other from the caches.
  return isPointwise(plan.g) && !plan.isDepthwise && inputPixels(plan.g) * sizeof(T) % kCriticalStride != 0;
}

/// A step's block of such an input, or of its gradient.
template <class T, class Element>
KN_INLINE Matrix<Element> blockIn(const Plan& plan, const Step<T>& step, Element* x) {
  return {x + step.input + step.block.pixels.columns.begin, inputPixels(plan.g), 1};
}

/// Visits the blocks for some channels at some pixels: just one, unless the filter has very many taps.
template <class T, class Visit>
KN_INLINE void forEachStep(const Plan& plan, i64 image, i64 bundle, i64 channelBlock, i64 pixelBlock,
                           int worker, Visit visit) {
  const WindowGeometry& g = plan.g;
  constexpr i64 kLine = kCacheLine / sizeof(T);
  const Interval lines =
      shareOf(pixelBlock % plan.columnBlocks, plan.columnBlocks, ceilDiv(g.width.output, kLine));
  const Pixels pixels = {
      pixelBlock / plan.columnBlocks / plan.rowBlocks,
      blockOf(pixelBlock / plan.columnBlocks % plan.rowBlocks, plan.rowsPerBlock, g.height.output),
      {lines.begin * kLine, minimum(lines.end * kLine, g.width.output)}};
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
        .isLast = taps.end == plan.taps && (plan.isDepthwise || channels.end == plan.inputs),
        .packing = scratch});
  }
}

}  // namespace kn::convolution
