#pragma once

#include "codegen_templates/cpu/routines/conv_plan.h"
#include "codegen_templates/cpu/routines/epilogue.h"
#include "codegen_templates/cpu/routines/window_columns.h"

// Where few filters read each channel, as in a depthwise convolution, unfolding patches would be most of the
// work. Here the window slides over the input where it lies, and masks stand for the padding. A band of
// output rows, one vector wide, is summed in registers, so each vector that is loaded serves a whole column
// of the filter.

namespace kn::direct {

constexpr int kBandRows = 8;
/// How far prefetches run ahead.
constexpr i64 kLeadPlanes = 4;
constexpr i64 kLeastLead = 1024;
constexpr i64 kTasksPerWorker = 4;

template <class T>
struct Plan {
  WindowGeometry g;
  const T* x;
  const T* filter;
  T* y;
  i64 tapStep;  ///< -1 reverses each channel's filter.
};

template <class T>
KN_INLINE bool suits(const WindowGeometry& g) {
  const i64 height = g.height.kernel, stride = g.height.stride;
  return masked::kLoads<T> && isPlanar(g) && (height == 3 || height == 5 || height == 7) && stride <= 2 &&
         g.width.stride == stride && (g.height.dilation == 1 || stride == 1) &&
         g.outputChannels / g.groups <= kThresholds.maxDirectOutputs;
}

/// At most kBandRows rows of some channels of an image, which lie as far apart as those of the filter do.
template <class T, int kHeight, int kStride>
[[gnu::noinline]] static void convolveBand(const Plan<T>& plan, i64 image, Interval channels, i64 firstRow,
                                           i64 height) {
  constexpr int N = kLanes<T>;
  constexpr int kInputRows = (kBandRows - 1) * kStride + kHeight;
  using V = Vec<T, N>;
  const WindowGeometry& g = plan.g;
  const WindowAxis width = g.width;
  const i64 inputs = g.inputChannels / g.groups, outputs = g.outputChannels / g.groups;
  const i64 planeSize = inputPixels(g), taps = kHeight * width.kernel, tapStep = plan.tapStep;
  const i64 top = firstRow * kStride - g.height.padding;
  const i64 inputPitch = g.height.dilation * width.input, outputPitch = g.height.dilation * width.output;
  const Interval inside =
      stepsInside(top, g.height.dilation, g.height.input, {0, (height - 1) * kStride + kHeight});
  const u32 insideBits = (u32{1} << inside.end) - (u32{1} << inside.begin);

  const T* source =
      plan.x + (image * g.inputChannels + channels.begin / outputs * inputs) * planeSize + top * width.input;
  const T* filter = plan.filter + channels.begin * inputs * taps + (tapStep < 0 ? taps - 1 : 0);
  T* band = plan.y + (image * g.outputChannels + channels.begin) * outputPixels(g) + firstRow * width.output;
  // Meanwhile it fetches the band that follows in memory, or that of a later channel if planes are small.
  const bool hasSmallPlanes = lengthOf(channels) > outputs;
  const i64 outputLead =
      hasSmallPlanes ? kLeadPlanes * outputPixels(g) : maximum(height * width.output, kLeastLead);
  const i64 inputLead = hasSmallPlanes ? kLeadPlanes * planeSize
                                       : maximum((height * kStride + kHeight) * width.input, kLeastLead);
  const i64 prefetchStep = minimum(N, width.output);
  i64 inGroup = channels.begin % outputs;
  KN_ROLLED
  for (i64 channel = channels.begin; channel < channels.end; ++channel) {
    const T* claimed = band + outputLead;
    const T* fetched = source + inputLead;
    KN_ROLLED
    for (i64 column = 0; column < width.output; column += N) {
      V sums[kBandRows] = {};
      KN_UNROLLED
      for (int i = 0; i < kBandRows; ++i, claimed += prefetchStep) claim(claimed);
      KN_UNROLLED
      for (int i = 0; i < kBandRows * kStride * kStride; ++i, fetched += prefetchStep)
        __builtin_prefetch(fetched, 0, 2);
      KN_ROLLED
      for (i64 input = 0; input < inputs; ++input) {
        KN_ROLLED
        for (i64 across = 0; across < width.kernel; ++across) {
          const WindowColumns<T, kStride> columns(column * kStride + across * width.dilation - width.padding,
                                                  width.input);
          V weights[kHeight];
          const T* weight = filter + input * taps + across * tapStep;
          KN_UNROLLED
          for (int down = 0; down < kHeight; ++down, weight += width.kernel * tapStep)
            weights[down] = V(*weight);
          const T* row = source + input * planeSize;
          KN_UNROLLED
          for (int i = 0; i < kInputRows; ++i, row += inputPitch) {
            asm("" : "+r"(row));  // Or the rows' offsets would all be kept, on the stack.
            if ((insideBits >> i & 1U) == 0) continue;
            const V pixels = columns.read(row);
            KN_UNROLLED
            for (int out = 0; out < kBandRows; ++out) {
              const int down = i - out * kStride;
              if (down >= 0 && down < kHeight) sums[out] = fma(weights[down], pixels, sums[out]);
            }
          }
        }
      }
      KN_UNROLLED
      for (int out = 0; out < kBandRows; ++out)
        if (out < height) storeFirst(band + out * outputPitch + column, sums[out], width.output - column);
    }
    filter += inputs * taps;
    band += outputPixels(g);
    if (++inGroup == outputs) inGroup = 0, source += inputs * planeSize;
  }
}

template <class T, int kStride>
KN_INLINE auto bandFunction(i64 height) {
  return height == 3   ? convolveBand<T, 3, kStride>
         : height == 5 ? convolveBand<T, 5, kStride>
                       : convolveBand<T, 7, kStride>;
}

/// A block is as many planes as stay in the first-level cache, or some bands of the planes of one group.
template <class T>
[[gnu::noinline]] static void convolve(Team team, const Plan<T>& plan, const Epilogue& epilogue) {
  if constexpr (masked::kLoads<T>) {
    const WindowGeometry& g = plan.g;
    const auto convolveBand =
        g.height.stride == 1 ? bandFunction<T, 1>(g.height.kernel) : bandFunction<T, 2>(g.height.kernel);
    constexpr i64 kRoom = kThresholds.depthwiseBytes / 2 / sizeof(T);
    const i64 gap = g.height.dilation, outputs = g.outputChannels / g.groups;
    const i64 bandRows = gap * evenPart(ceilDiv(g.height.output, gap), kBandRows);
    const i64 blockRows =
        epilogue.needsPlanes ? g.height.output
                             : roundUp(evenPart(g.height.output, kRoom / outputs / g.width.output), bandRows);
    const i64 blockChannels =
        outputs * evenPart(ceilDiv(g.groups, team.workers), kRoom / outputs / outputPixels(g));
    const i64 parts = ceilDiv(g.height.output, blockRows), sets = ceilDiv(g.outputChannels, blockChannels);
    const i64 blocks = g.batch * sets * parts, tasks = minimum(blocks, kTasksPerWorker * team.workers);
    parallelFor(team, tasks, [&](i64 task, int) {
      const Interval own = shareOf(task, tasks, blocks);
      KN_ROLLED
      for (i64 block = own.begin; block < own.end; ++block) {
        if (isInterrupted(team, block, convolution::kBlocksPerPoll)) return;
        const i64 image = block / parts / sets;
        const Interval channels = blockOf(block / parts % sets, blockChannels, g.outputChannels);
        const Interval rows = blockOf(block % parts, blockRows, g.height.output);
        KN_ROLLED
        for (i64 row = rows.begin; row < rows.end; row += bandRows) {
          const i64 end = minimum(row + bandRows, rows.end);
          KN_ROLLED
          for (i64 first = row; first < minimum(row + gap, end); ++first)
            convolveBand(plan, image, channels, first, gap == 1 ? end - first : ceilDiv(end - first, gap));
        }
        epilogue(image, channels, {rows.begin * g.width.output, rows.end * g.width.output});
      }
    });
  }
}

}  // namespace kn::direct
