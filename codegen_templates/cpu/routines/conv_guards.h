#pragma once

#include "codegen_templates/cpu/routines/conv.h"
#include "codegen_templates/cpu/vector.h"

// A guarded filter gradient differs from the plain one only where that is NaN, so those elements are summed
// again.

namespace kn::convolution {

/// Calls `visit(window, position)` for each window along one axis in which a tap is not padding.
template <class Visit>
KN_INLINE void forEachWindow(const WindowAxis& axis, i64 tap, Visit visit) {
  KN_ROLLED
  for (i64 window = 0; window < axis.output; ++window) {
    const i64 position = window * axis.stride - axis.padding + tap * axis.dilation;
    if (position >= 0 && position < axis.input) visit(window, position);
  }
}

/// One element of the filter's gradient, without the terms in which `dy` is zero.
template <class T>
[[gnu::noinline]] static T guardedFilterElement(const WindowGeometry& g, const T* x, const T* dy,
                                                i64 element) {
  const i64 groupInputs = g.inputChannels / g.groups;
  const i64 tap = element % tapCount(g);
  const i64 output = element / tapCount(g) / groupInputs;
  const i64 input =
      output / (g.outputChannels / g.groups) * groupInputs + element / tapCount(g) % groupInputs;
  f64 sum = 0;
  KN_ROLLED
  for (i64 image = 0; image < g.batch; ++image) {
    const T* const pixels = x + (image * g.inputChannels + input) * inputPixels(g);
    const T* const slopes = dy + (image * g.outputChannels + output) * outputPixels(g);
    forEachWindow(g.depth, tap / g.width.kernel / g.height.kernel, [&](i64 layer, i64 depth) {
      forEachWindow(g.height, tap / g.width.kernel % g.height.kernel, [&](i64 row, i64 height) {
        forEachWindow(g.width, tap % g.width.kernel, [&](i64 column, i64 width) {
          sum += guardedMul<f64>(slopes[(layer * g.height.output + row) * g.width.output + column],
                                 pixels[(depth * g.height.input + height) * g.width.input + width]);
        });
      });
    });
  }
  return static_cast<T>(sum);
}

}  // namespace kn::convolution

namespace kn {
inline namespace KN_TARGET {

template <class T>
void guardedConvFilterGradient(Team team, const WindowGeometry& g, const T* x, const T* dy, T* dfilter,
                               i64 quota, void* scratch) {
  convFilterGradient(team, g, x, dy, dfilter, quota, scratch);
  const i64 size = g.outputChannels * (g.inputChannels / g.groups) * tapCount(g);
  bool isSpoiled = false;
  KN_ROLLED
  for (i64 i = 0; i < size; ++i) isSpoiled |= isNan(dfilter[i]);
  if (!isSpoiled) return;
  parallelRange(team, size, 1, g.batch * outputPixels(g), [&](i64 begin, i64 end) {
    KN_ROLLED
    for (i64 i = begin; i < end; ++i) {
      if (isNan(dfilter[i])) dfilter[i] = convolution::guardedFilterElement(g, x, dy, i);
    }
  });
}

}  // namespace KN_TARGET
}  // namespace kn
