#pragma once

#include "codegen_templates/cpu/routines/conv_plan.h"
#include "codegen_templates/cpu/routines/conv_strips.h"
#include "codegen_templates/cpu/routines/epilogue.h"

// A convolution as strips of filters times blocks of patches. A 1 x 1 convolution's patches are its input.

namespace kn::convolution {

/// Calls `visit(block, strips, worker)` so as to cover each strip of each block. Whoever has some strips of a
/// block must prepare all of it, so workers share a block only if there are few.
template <class Visit>
KN_INLINE void shareStrips(Team team, i64 blocks, i64 strips, const Visit& visit) {
  const i64 tasks = blocks >= 4 * team.workers ? blocks : minimum(team.workers, blocks * strips);
  parallelFor(team, tasks, [&](i64 task, int worker) {
    const Interval own = tasks == blocks ? Interval{task * strips, (task + 1) * strips}
                                         : shareOf(task, tasks, blocks * strips);
    KN_ROLLED
    for (i64 block = own.begin / strips; block * strips < own.end; ++block) {
      if (isInterrupted(team, block, kBlocksPerPoll)) return;
      visit(block,
            Interval{maximum(own.begin - block * strips, 0), minimum(own.end - block * strips, strips)},
            worker);
    }
  });
}

/// Tiles read whole vectors, which must not run past the input's end.
template <class T>
KN_INLINE bool readsInPlace(const Plan& plan) {
  const i64 pixels = inputPixels(plan.g);
  return isOwnPatchMatrix<T>(plan) &&
         (pixels - strips::loosePixelsOf<T>(plan.patch, pixels)) % kLanes<T> == 0;
}

/// Blocks that need no scratch can be deeper, which saves passes over y.
template <class T>
KN_INLINE Plan deepened(Plan plan) {
  const i64 rows =
      minimum(kThresholds.inPlaceBytes / plan.rowStride, plan.workerBytes / strips::kMaxLoosePixels<T>);
  plan.channelsPerBlock = evenPart(plan.inputs, rows / static_cast<i64>(sizeof(T)));
  plan.channelBlocks = ceilDiv(plan.inputs, plan.channelsPerBlock);
  return plan;
}

template <class T>
KN_INLINE strips::Patches<T> patchesOf(const Plan& plan, const Step<T>& step, const T* x) {
  strips::Patches<T> patches = {step.rows,
                                step.pixels,
                                step.block.data,
                                plan.rowStride,
                                strips::loosePixelsOf<T>(plan.patch, step.pixels),
                                static_cast<T*>(step.packing)};
  if (readsInPlace<T>(plan)) {
    patches.data = blockIn(plan, step, x).data;
    patches.rowStride = inputPixels(plan.g);
  } else {
    patches::unfold(plan.g, x + step.input, step.block);
  }
  return patches;
}

template <class T>
[[gnu::noinline]] static void multiplyStrips(const Plan& plan, const Step<T>& step, Interval own, const T* x,
                                             const T* filter, T* y, const Epilogue& epilogue) {
  const strips::Patches<T> patches = patchesOf(plan, step, x);
  const i64 planeSize = outputPixels(plan.g);
  const i64 plane = step.output / planeSize, pixel = step.output % planeSize;
  const i64 image = plane / plan.g.outputChannels, channel = plane % plan.g.outputChannels;
  const T* const operand = step.isLast ? static_cast<const T*>(epilogue.operand) : nullptr;
  KN_ROLLED
  for (i64 strip = own.begin; strip < own.end; ++strip) {
    const Interval outputs = blockOf(strip, strips::kRows, plan.outputs);
    const i64 next =
        strip + 1 < own.end ? outputs.end * plan.patch : own.begin * strips::kRows * plan.patch + step.rows;
    const i64 offset = step.output + outputs.begin * planeSize;
    strips::multiply<T>({.rows = lengthOf(outputs),
                         .filters = filter + step.filter + outputs.begin * plan.patch,
                         .filterStride = plan.patch,
                         .sums = y + offset,
                         .sumStride = planeSize,
                         .adds = !step.isFirst,
                         .upcoming = {filter + step.filter + next, plan.patch, kCacheLine / sizeof(T)},
                         .companion = operand != nullptr ? operand + offset : nullptr,
                         .isFirst = strip == own.begin},
                        patches);
    if (step.isLast)
      epilogue(image, {channel + outputs.begin, channel + outputs.end}, {pixel, pixel + step.pixels});
  }
}

/// The depthwise form of the product: each channel of y is a weighted sum of its own few rows.
template <class T>
KN_INLINE void weighTaps(const Plan& plan, const Step<T>& step, const T* x, const T* filter, T* y) {
  constexpr int N = 2 * kLanes<T>;
  const i64 taps = lengthOf(step.block.taps);
  patches::unfold(plan.g, x + step.input, step.block);
  filter += step.filter;
  y += step.output;
  KN_ROLLED
  for (i64 channel = 0; channel < step.block.channels; ++channel, filter += taps, y += outputPixels(plan.g)) {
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

/// Tells whether it has run the epilogue.
template <class T>
KN_INLINE bool convolveByPatches(Team team, Plan plan, const T* x, const T* filter, T* y,
                                 const Epilogue& epilogue) {
  if (readsInPlace<T>(plan)) plan = deepened<T>(plan);
  const bool finishes = !plan.isDepthwise && (!epilogue.needsPlanes || plan.pixelBlocks == 1);
  const Epilogue ofBlocks = finishes ? epilogue : Epilogue{};
  const auto convolveBlock = [&](i64 block, Interval own, int worker) {
    const i64 slab = block / plan.pixelBlocks;
    KN_ROLLED
    for (i64 channelBlock = 0; channelBlock < plan.channelBlocks; ++channelBlock) {
      forEachStep<T>(plan, slab / plan.bundles, slab % plan.bundles, channelBlock, block % plan.pixelBlocks,
                     worker, [&](const Step<T>& step) {
                       plan.isDepthwise ? weighTaps(plan, step, x, filter, y)
                                        : multiplyStrips(plan, step, own, x, filter, y, ofBlocks);
                     });
    }
  };
  shareStrips(team, plan.g.batch * plan.bundles * plan.pixelBlocks,
              plan.isDepthwise ? 1 : ceilDiv(plan.outputs, strips::kRows), convolveBlock);
  return finishes;
}

}  // namespace kn::convolution
