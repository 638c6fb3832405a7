#pragma once

#include "codegen_templates/common/interval.h"

namespace kn {

/// How windows move along one space axis. The default stands for an axis that is absent.
struct WindowAxis {
  i64 input = 1;
  i64 output = 1;
  i64 kernel = 1;
  i64 stride = 1;
  i64 padding = 0;
  i64 dilation = 1;
};

/// The sizes of a convolution or a pooling, on dense [batch, channel, depth, height, width] tensors. With
/// fewer space axes, it is the first that are absent.
struct WindowGeometry {
  i64 batch = 1;
  i64 inputChannels = 1;
  i64 outputChannels = 1;
  i64 groups = 1;
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;
};

KN_INLINE i64 inputPixels(const WindowGeometry& g) { return g.depth.input * g.height.input * g.width.input; }
KN_INLINE i64 outputPixels(const WindowGeometry& g) {
  return g.depth.output * g.height.output * g.width.output;
}
KN_INLINE i64 tapCount(const WindowGeometry& g) { return g.depth.kernel * g.height.kernel * g.width.kernel; }

/// Whether the depth axis is absent, or might as well be.
KN_INLINE bool isPlanar(const WindowGeometry& g) {
  return g.depth.input * g.depth.kernel * g.depth.output == 1 && g.depth.padding == 0;
}

/// Whether each window is just the pixel at its own place.
KN_INLINE bool isPointwise(const WindowGeometry& g) {
  const auto keepsPlaces = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.padding == 0 && axis.output == axis.input && axis.stride == 1;
  };
  return keepsPlaces(g.depth) && keepsPlaces(g.height) && keepsPlaces(g.width);
}

}  // namespace kn
