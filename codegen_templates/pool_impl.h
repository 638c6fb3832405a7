#pragma once

#include "codegen_templates/pool.h"
#include "codegen_templates/vector.h"

#define KN_INSTANTIATE_POOL(T) KN_INSTANTIATE(windowArgmax, T)

namespace kn::pooling {

/// Windows that are searched side by side.
constexpr int kWindows = 8;

/// The taps of one window that lie inside the image along an axis, as a first place and a count.
struct Reach {
  i64 first;
  i64 count;
};

KN_INLINE Reach reachOf(const WindowAxis& axis, i64 window) {
  const i64 start = window * axis.stride - axis.padding;
  const Interval taps = stepsInside(start, axis.dilation, axis.input, {0, axis.kernel});
  return {start + taps.begin * axis.dilation, taps.end - taps.begin};
}

/// Searches `count` neighbouring windows of a row, which all have the first one's numbers of taps.
template <class T, class Load>
KN_INLINE Vec<i64, kWindows> search(const WindowGeometry& g, const T* plane, Reach z, Reach y, Reach x,
                                    Load load) {
  const i64 first = (z.first * g.height.input + y.first) * g.width.input + x.first;
  Vec<T, kWindows> best = load(plane + first);
  Vec<i64, kWindows> place = first;
  KN_ROLLED
  for (i64 i = 0; i < z.count; ++i) {
    KN_ROLLED
    for (i64 j = 0; j < y.count; ++j) {
      i64 tap = first + (i * g.depth.dilation * g.height.input + j * g.height.dilation) * g.width.input;
      KN_ROLLED
      for (i64 k = 0; k < x.count; ++k, tap += g.width.dilation) {
        const Vec<T, kWindows> value = load(plane + tap);
        const auto stays = value <= best || isNan(best);
        best = stays ? best : value;
        place = convert<i64>(stays) != 0 ? place : splat<kWindows>(tap);
      }
    }
  }
  return place;
}

/// The same windows of one row in each of some planes, so that their limits are worked out once.
template <class T>
[[gnu::noinline]] static void searchPlanes(const WindowGeometry g, const T* image, i64* places, i64 planes,
                                           Reach z, Reach y, Reach x, i64 count) {
  const i64 stride = g.width.stride;
  const Vec<i64, kWindows> shifts = ramp<kWindows>(0, stride);
  KN_ROLLED
  for (i64 plane = 0; plane < planes; ++plane, image += inputPixels(g), places += outputPixels(g)) {
    Vec<i64, kWindows> found;
    if (z.count == 0 || y.count == 0 || x.count == 0) {
      found = -1;
    } else if (stride == 2) {
      found =
          shifts + search(g, image, z, y, x, [=](const T* p) { return loadStrided<kWindows>(p, 2, count); });
    } else {
      found = shifts + search(g, image, z, y, x, [=](const T* p) {
                return stride == 1 ? loadFirst<kWindows>(p, count) : loadStrided<kWindows>(p, stride, count);
              });
    }
    storeFirst(places, found, count);
  }
}

}  // namespace kn::pooling

namespace kn {
inline namespace KN_TARGET {

template <class T>
void windowArgmax(Team team, const WindowGeometry& g, const T* x, i64* places) {
  using namespace pooling;
  const WindowAxis& width = g.width;
  const i64 span = (width.kernel - 1) * width.dilation;
  const Interval inner = stepsInside(-width.padding, width.stride, width.input - span, {0, width.output});
  const i64 planes = g.batch * g.inputChannels;
  constexpr i64 kPlanesPerTask = 4;
  parallelFor(teamFor(team, planes * outputPixels(g), tapCount(g)), ceilDiv(planes, kPlanesPerTask),
              [&](i64 task, int) {
                const i64 first = task * kPlanesPerTask;
                i64* to = places + first * outputPixels(g);
                KN_ROLLED
                for (i64 layer = 0; layer < g.depth.output; ++layer) {
                  KN_ROLLED
                  for (i64 row = 0; row < g.height.output; ++row, to += width.output) {
                    KN_ROLLED
                    for (i64 column = 0; column < width.output;) {
                      const i64 count = column >= inner.begin && column < inner.end
                                            ? minimum(inner.end - column, kWindows)
                                            : 1;
                      searchPlanes(g, x + first * inputPixels(g), to + column,
                                   minimum(planes - first, kPlanesPerTask), reachOf(g.depth, layer),
                                   reachOf(g.height, row), reachOf(width, column), count);
                      column += count;
                    }
                  }
                }
              });
}

}  // namespace KN_TARGET
}  // namespace kn
