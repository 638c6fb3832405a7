#pragma once

#include "codegen_templates/common/scratch_sizes.h"
#include "codegen_templates/common/window_geometry.h"
#include "codegen_templates/cpu/routines/epilogue.h"
#include "codegen_templates/cpu/thread_pool.h"

// Convolution, with filters [out, in / groups, depth, height, width]. One translation unit includes
// conv_impl.h and says `KN_INSTANTIATE_CONV(T);`. It needs the matrix products of T too. `quota` is the
// one given to the scratch formula.

namespace kn {
inline namespace KN_TARGET {

/// Takes `convScratchBytes` of scratch, or `convWinogradScratchBytes` with a quota above the usual.
template <class T>
KN_SHARED void conv(Team team, const WindowGeometry& geometry, const T* x, const T* filter, T* y, i64 quota,
                    void* scratch, const Epilogue& epilogue = {});

/// Takes `convScratchBytes` of scratch.
template <class T>
KN_SHARED void convInputGradient(Team team, const WindowGeometry& geometry, const T* dy, const T* filter,
                                 T* dx, i64 quota, void* scratch);

/// Takes `convFilterGradientScratchBytes` of scratch.
template <class T>
KN_SHARED void convFilterGradient(Team team, const WindowGeometry& geometry, const T* x, const T* dy,
                                  T* dfilter, i64 quota, void* scratch);

/// The same, but a term in which `dy` is zero is zero, even if `x` is infinite or NaN there.
template <class T>
KN_SHARED void guardedConvFilterGradient(Team team, const WindowGeometry& geometry, const T* x, const T* dy,
                                         T* dfilter, i64 quota, void* scratch);

}  // namespace KN_TARGET

/// `conv` with the epilogue `f(image, firstChannel, channels, firstPixel, pixels)`.
template <class T, class F>
KN_INLINE void convThen(Team team, const WindowGeometry& geometry, const T* x, const T* filter, T* y,
                        i64 quota, void* scratch, bool needsPlanes, const T* operand, const F& f) {
  const Epilogue::Function function = [](const void* body, i64 image, Interval channels, Interval pixels) {
    (*static_cast<const F*>(body))(image, channels.begin, lengthOf(channels), pixels.begin, lengthOf(pixels));
  };
  conv(team, geometry, x, filter, y, quota, scratch,
       {function, &f, needsPlanes, operand == y ? nullptr : operand});
}

}  // namespace kn
