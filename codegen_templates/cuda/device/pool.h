#pragma once

#include "codegen_templates/common/window_geometry.h"
#include "codegen_templates/cuda/device/threads.h"

namespace kn {

/// Calls `visit` with each input position of one window along one axis.
template <class Visit>
KN_INLINE void forEachTap(const WindowAxis& axis, i64 window, Visit visit) {
  for (i64 tap = 0; tap < axis.kernel; ++tap) {
    const i64 position = window * axis.stride - axis.padding + tap * axis.dilation;
    if (position >= 0 && position < axis.input) visit(position);
  }
}

/// As the CPU's pool.h, with a thread for each window.
template <class T>
KN_INLINE void windowArgmax(Team team, const WindowGeometry& g, const T* x, i64* places) {
  for (i64 i = team.thread(); i < g.batch * g.inputChannels * outputPixels(g); i += team.threads()) {
    const T* channel = x + i / outputPixels(g) * inputPixels(g);
    const i64 line = i / g.width.output;
    i64 best = -1;
    T largest = 0;
    forEachTap(g.depth, line / g.height.output % g.depth.output, [&](i64 depth) {
      forEachTap(g.height, line % g.height.output, [&](i64 height) {
        forEachTap(g.width, i % g.width.output, [&](i64 width) {
          const i64 place = (depth * g.height.input + height) * g.width.input + width;
          const T value = channel[place];
          if (best < 0 || value > largest || (isNan(value) && !isNan(largest))) best = place, largest = value;
        });
      });
    });
    places[i] = best;
  }
}

}  // namespace kn
