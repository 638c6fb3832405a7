#pragma once

#include "codegen_templates/cpu/routines/conv.h"
#include "codegen_templates/cpu/routines/conv_depthwise.h"
#include "codegen_templates/cpu/routines/conv_direct.h"
#include "codegen_templates/cpu/routines/conv_forward.h"
#include "codegen_templates/cpu/routines/conv_guards.h"
#include "codegen_templates/cpu/routines/conv_winograd.h"
#include "codegen_templates/cpu/routines/matmul.h"

// What a convolution, and each of its gradients, does with one block of the patch matrix.

#define KN_INSTANTIATE_CONV(T)                  \
  KN_INSTANTIATE(conv, T);                      \
  KN_INSTANTIATE(convInputGradient, T);         \
  KN_INSTANTIATE(guardedConvFilterGradient, T); \
  KN_INSTANTIATE(convFilterGradient, T)

namespace kn::convolution {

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

template <class T>
KN_INLINE void inputGradientStep(const Plan& plan, const Step<T>& step, const T* dy, const T* filter, T* dx) {
  const bool isOwnPatch = isOwnPatchMatrix<T>(plan);
  if (plan.isDepthwise) {
    spreadToTaps(step, filter + step.filter, dy + step.output, outputPixels(plan.g));
  } else {
    const Product<T> product = {
        step.rows,
        step.pixels,
        plan.outputs,
        {filter + step.filter, 1, plan.patch},
        {dy + step.output, outputPixels(plan.g), 1},
        isOwnPatch ? blockIn(plan, step, dx) : Matrix<T>{step.block.data, plan.rowStride, 1},
        Write::Set};
    multiply(Team{}, product, step.packing, plan.packingBytes);
  }
  if (!isOwnPatch) patches::fold(plan.g, step.block, dx + step.input);
}

/// Adds to a gradient of the whole filter. One operand of this product must be transposed, and dy is the
/// smaller, but then the result is transposed too: each bundle's filter is [patch, outputs].
template <class T>
KN_INLINE void filterGradientStep(const Plan& plan, const Step<T>& step, const T* x, const T* dy, T* sum,
                                  bool isTransposed) {
  const bool isOwnPatch = isOwnPatchMatrix<T>(plan);
  if (!isOwnPatch) patches::unfold(plan.g, x + step.input, step.block);
  const Matrix<const T> block =
      isOwnPatch ? blockIn(plan, step, x) : Matrix<const T>{step.block.data, plan.rowStride, 1};
  const Matrix<const T> gradient = {dy + step.output, outputPixels(plan.g), 1};
  const auto addProduct = [&](i64 m, i64 n, Matrix<const T> a, Matrix<const T> b, Matrix<T> c) {
    multiply<T>(Team{}, {m, n, step.pixels, a, b.transposed(), c, Write::Add}, step.packing,
                plan.packingBytes);
  };
  if (plan.isDepthwise) {
    const i64 taps = lengthOf(step.block.taps);
    KN_ROLLED
    for (i64 i = 0; i < step.block.channels; ++i)
      addProduct(taps, 1, block.from(i * taps, 0), gradient.from(i, 0), {sum + step.filter + i * taps, 1, 1});
  } else if (isTransposed) {
    const i64 row = step.filter % plan.patch;
    addProduct(step.rows, plan.outputs, block, gradient,
               {sum + step.filter - row + row * plan.outputs, plan.outputs, 1});
  } else {
    addProduct(plan.outputs, step.rows, gradient, block, {sum + step.filter, plan.patch, 1});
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
KN_INLINE bool areFinite(const T* x, i64 count) {
  Vec<T, kLanes<T>> zeroIfFinite = {};
  KN_ROLLED
  for (i64 i = 0; i < count; i += kLanes<T>) zeroIfFinite += loadFirst<kLanes<T>>(x + i, count - i) * T{0};
  return reduceSum(zeroIfFinite) == 0;
}

template <class T>
KN_INLINE void fillWithZeros(T* to, i64 count) {
  if (count > 0) __builtin_memset(to, 0, count * sizeof(T));
}

/// Tells whether it has run the epilogue.
template <class T>
KN_INLINE bool convolve(Team team, const WindowGeometry& g, const T* x, const T* filter, T* y, i64 quota,
                        void* scratch, const Epilogue& epilogue) {
  if (isEmpty(g)) return fillWithZeros(y, g.batch * g.outputChannels * outputPixels(g)), false;
  if (winograd::suits(g) && scratch::winogradWorkerBytes(g.inputChannels, sizeof(T)) <= quota) {
    const Team awake = teamFor(team, g.batch * outputPixels(g), filterSize(g) / 16);
    winograd::convolve(awake, g, x, filter, y, epilogue.needsPlanes ? Epilogue{} : epilogue, scratch);
    return !epilogue.needsPlanes;
  }
  const Plan plan = makePlan(g, sizeof(T), minimum(quota, kThresholds.convQuota), scratch);
  team = teamOf(team, plan);
  if (isPointwise(g) && inputPixels(g) == 1 && g.groups == 1 && g.batch >= kThresholds.minProductImages) {
    const i64 inputs = g.inputChannels, outputs = g.outputChannels;
    multiply<T>(team,
                {g.batch, outputs, inputs, {x, inputs, 1}, {filter, 1, inputs}, {y, outputs, 1}, Write::Set},
                scratch, plan.workerBytes);
    return false;
  }
  if (direct::suits<T>(g)) return direct::convolve<T>(team, {g, x, filter, y, 1}, epilogue), true;
  if (const depthwise::Plan padded = depthwise::makePlan<T>(plan, false); padded.suits())
    return depthwise::convolve(team, padded, x, filter, y), false;
  return convolveByPatches(team, plan, x, filter, y, epilogue);
}

/// Runs the epilogue as a pass of its own.
KN_INLINE void finishAll(Team team, const WindowGeometry& g, const Epilogue& epilogue) {
  const i64 pixels = outputPixels(g), planes = g.batch * g.outputChannels;
  if (epilogue.function == nullptr) return;
  if (planes < team.workers && !epilogue.needsPlanes) {
    return parallelRange(team, pixels, kCacheLine, planes, [&](i64 begin, i64 end) {
      KN_ROLLED
      for (i64 image = 0; image < g.batch; ++image) epilogue(image, {0, g.outputChannels}, {begin, end});
    });
  }
  parallelRange(team, planes, 1, pixels / 2 + 1, [&](i64 begin, i64 end) {
    KN_ROLLED
    for (i64 image = begin / g.outputChannels; image * g.outputChannels < end; ++image) {
      const i64 first = image * g.outputChannels;
      epilogue(image, {maximum(begin - first, 0), minimum(end - first, g.outputChannels)}, {0, pixels});
    }
  });
}

}  // namespace kn::convolution

namespace kn {
inline namespace KN_TARGET {

template <class T>
void conv(Team team, const WindowGeometry& g, const T* x, const T* filter, T* y, i64 quota, void* scratch,
          const Epilogue& epilogue) {
  if (!convolution::convolve(team, g, x, filter, y, quota, scratch, epilogue))
    convolution::finishAll(team, g, epilogue);
}

template <class T>
void convInputGradient(Team team, const WindowGeometry& g, const T* dy, const T* filter, T* dx, i64 quota,
                       void* scratch) {
  using namespace convolution;
  if (isEmpty(g)) return fillWithZeros(dx, g.batch * g.inputChannels * inputPixels(g));
  const Plan plan = makePlan(g, sizeof(T), quota, scratch);
  // The zeros that pad and space out dy would turn an infinite weight into NaN.
  if (const depthwise::Plan padded = depthwise::makePlan<T>(plan, true);
      padded.suits() && areFinite(filter, filterSize(g))) {
    const WindowGeometry reversed = {g.batch, g.groups,      g.groups,    g.groups,
                                     g.depth, padded.height, padded.width};
    if (g.height.stride * g.width.stride == 1 && direct::suits<T>(reversed))
      return direct::convolve<T>(teamOf(team, plan), {reversed, dy, filter, dx, -1}, {});
    return depthwise::convolve(teamOf(team, plan), padded, dy, filter, dx);
  }
  parallelFor(teamOf(team, plan), g.batch * plan.bundles * plan.channelBlocks, [&](i64 task, int worker) {
    const i64 slab = task / plan.channelBlocks;
    const i64 channelBlock = task % plan.channelBlocks;
    const Interval channels = blockOf(channelBlock, plan.channelsPerBlock, plan.inputs);
    if (!isOwnPatchMatrix<T>(plan))
      fillWithZeros(dx + (slab * plan.inputs + channels.begin) * inputPixels(g),
                    lengthOf(channels) * inputPixels(g));
    KN_ROLLED
    for (i64 pixelBlock = 0; pixelBlock < plan.pixelBlocks; ++pixelBlock) {
      if (isInterrupted(team, task * plan.pixelBlocks + pixelBlock, kBlocksPerPoll)) return;
      forEachStep<T>(plan, slab / plan.bundles, slab % plan.bundles, channelBlock, pixelBlock, worker,
                     [&](const Step<T>& step) { inputGradientStep(plan, step, dy, filter, dx); });
    }
  });
}

/// A large filter has blocks enough for the workers. A small one is summed in parts, each over some of the
/// pixels.
template <class T>
void convFilterGradient(Team team, const WindowGeometry& g, const T* x, const T* dy, T* dfilter, i64 quota,
                        void* scratch) {
  using namespace convolution;
  const i64 size = filterSize(g);
  if (isEmpty(g)) return fillWithZeros(dfilter, size);
  const Plan plan = makePlan(g, sizeof(T), quota, scratch);
  if (const depthwise::Plan padded = depthwise::makePlan<T>(plan, false); padded.suits()) {
    fillWithZeros(dfilter, size);
    return depthwise::addFilterGradient(teamOf(team, plan), padded, x, dy, dfilter);
  }
  const i64 blocks = g.batch * plan.pixelBlocks;
  const i64 fitting =
      minimum(minimum(quota / static_cast<i64>(size * sizeof(T)), kThresholds.maxFilterParts), blocks);
  const bool inParts = fitting > 0;
  const i64 parts = inParts ? i64{1} << (63 - __builtin_clzll(fitting)) : 1;
  T* const sums = inParts ? reinterpret_cast<T*>(plan.scratch + team.workers * plan.workerBytes) : dfilter;
  fillWithZeros(sums, parts * size);
  parallelFor(teamOf(team, plan), parts * plan.bundles * plan.channelBlocks, [&](i64 task, int worker) {
    const i64 slab = task / plan.channelBlocks;
    const i64 part = slab / plan.bundles;
    KN_ROLLED
    for (i64 block = blocks * part / parts; block < blocks * (part + 1) / parts; ++block) {
      if (isInterrupted(team, task + block, kBlocksPerPoll)) return;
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
