#pragma once

#include "codegen_templates/common/interval.h"

namespace kn {

/// What follows a convolution, such as its bias and its activation. The routine runs it on each block of the
/// result [image, channel, pixel] as soon as that is finished, and so still in the cache. Each element
/// is in one block.
struct Epilogue {
  using Function = void (*)(const void* context, i64 image, Interval channels, Interval pixels);

  Function function = nullptr;
  const void* context = nullptr;
  bool needsPlanes = false;       ///< A block must have all the pixels of its channels.
  const void* operand = nullptr;  ///< One that is laid out as the result is, for the routine to prefetch.

  [[gnu::always_inline]] void operator()(i64 image, Interval channels, Interval pixels) const {
    if (function != nullptr) function(context, image, channels, pixels);
  }
};

}  // namespace kn
