#pragma once

#include "codegen_templates/cpu/routines/pool.h"
#include "codegen_templates/cpu/routines/window_columns.h"

#define KN_INSTANTIATE_POOL(T)     \
  KN_INSTANTIATE(windowArgmax, T); \
  KN_INSTANTIATE(windowMax, T)

namespace kn::pooling {

/// Windows that are searched side by side.
constexpr int kWindows = 8;
using Places = Vec<i64, kWindows>;

/// Neighbouring windows along an axis that have the same taps inside the image: one at an edge, or all
/// between.
struct Stretch {
  i64 windows;
  i64 firstPlace;
  i64 taps;
};

KN_INLINE Stretch stretchFrom(const WindowAxis& axis, i64 window) {
  const i64 start = window * axis.stride - axis.padding;
  const Interval taps = stepsInside(start, axis.dilation, axis.input, {0, axis.kernel});
  const i64 count = taps.end - taps.begin;
  const i64 slack = axis.input - 1 - start - (axis.kernel - 1) * axis.dilation;
  const i64 windows = count < axis.kernel ? 1 : minimum(slack / axis.stride + 1, axis.output - window);
  return {windows, start + taps.begin * axis.dilation, count};
}

template <class V>
KN_INLINE auto keepsLead(V best, V value) {
  return value <= best || isNan(best);
}

/// The offsets of the maxima from the first taps, at `first`, of `count` windows.
template <class T>
KN_INLINE Places search(const WindowGeometry& g, const T* first, i64 count, Stretch z, Stretch y, Stretch x) {
  const auto loadTap = [=, stride = g.width.stride](i64 tap) __attribute__((always_inline)) {
    if (stride == 1) return loadFirst<kWindows>(first + tap, count);
    return stride == 2 ? loadStrided<kWindows>(first + tap, 2, count)
                       : loadStrided<kWindows>(first + tap, stride, count);
  };
  Vec<T, kWindows> best = loadTap(0);
  Places offset = {};
  KN_ROLLED
  for (i64 i = 0; i < z.taps; ++i) {
    KN_ROLLED
    for (i64 j = 0; j < y.taps; ++j) {
      i64 tap = (i * g.depth.dilation * g.height.input + j * g.height.dilation) * g.width.input;
      KN_ROLLED
      for (i64 k = 0; k < x.taps; ++k, tap += g.width.dilation) {
        const Vec<T, kWindows> value = loadTap(tap);
        const auto stays = keepsLead(best, value);
        best = stays ? best : value;
        offset = convert<i64>(stays) != 0 ? offset : Places(tap);
      }
    }
  }
  return offset;
}

/// `search` for the commonest pooling, of two rows by two columns at stride 2, where each load serves two
/// taps.
template <class T>
KN_INLINE Places searchPairs(const T* first, i64 count, i32 rowStep) {
  using Offsets = Vec<i32, kWindows>;
  Vec<T, kWindows> best[2];
  Offsets offset[2];
  KN_UNROLLED
  for (int row = 0; row < 2; ++row) {
    const auto pairs = loadFirst<2 * kWindows>(first + row * rowStep, 2 * count);
    const auto stays = keepsLead(pick<kWindows, 0, 2>(pairs), pick<kWindows, 1, 2>(pairs));
    best[row] = stays ? pick<kWindows, 0, 2>(pairs) : pick<kWindows, 1, 2>(pairs);
    offset[row] = convert<i32>(stays) + (row * rowStep + 1);
  }
  return convert<i64>(convert<i32>(keepsLead(best[0], best[1])) != 0 ? offset[0] : offset[1]);
}

/// Some rows and columns of one layer of windows, in each of some planes.
template <class T>
[[gnu::noinline]] static void searchBox(const WindowGeometry g, const T* image, i64* places, i64 planes,
                                        Stretch z, Stretch y, Stretch x) {
  const i64 stride = g.width.stride;
  const i64 rowStep = g.height.dilation * g.width.input;
  const bool isEmpty = z.taps == 0 || y.taps == 0 || x.taps == 0;
  const bool isPairs = z.taps == 1 && y.taps == 2 && x.taps == 2 && stride == 2 && g.width.dilation == 1 &&
                       rowStep < __INT32_MAX__;
  const Places starts = ramp<kWindows>(0, stride);
  KN_ROLLED
  for (i64 plane = 0; plane < planes; ++plane, image += inputPixels(g), places += outputPixels(g)) {
    KN_ROLLED
    for (i64 row = 0; row < y.windows; ++row) {
      i64 first = (z.firstPlace * g.height.input + y.firstPlace + row * g.height.stride) * g.width.input +
                  x.firstPlace;
      i64* to = places + row * g.width.output;
      i64 count = x.windows;
      KN_ROLLED
      for (; isPairs && count >= kWindows; count -= kWindows, first += 2 * kWindows, to += kWindows) {
        store(to, starts + first + searchPairs(image + first, kWindows, rowStep));
      }
      KN_ROLLED
      for (; count > 0; count -= kWindows, first += stride * kWindows, to += kWindows) {
        const Places found = isEmpty   ? Places(-1)
                             : isPairs ? starts + first + searchPairs(image + first, count, rowStep)
                                       : starts + first + search(g, image + first, count, z, y, x);
        storeFirst(to, found, count);
      }
    }
  }
}

/// The maxima of one row of windows, which cover some layers and rows of a channel.
template <class T, int kStride>
KN_INLINE void maximizeRow(const WindowGeometry& g, const T* image, Stretch z, Stretch y, T* to) {
  constexpr int N = kLanes<T>;
  constexpr i64 kLead = 1024;  // Of the prefetches.
  constexpr T kPadding = -__builtin_inf();
  using V = Vec<T, N>;
  const WindowAxis width = g.width;
  KN_ROLLED
  for (i64 window = 0; window < width.output; window += N) {
    const i64 first = window * kStride - width.padding;
    V best = V(kPadding);
    KN_ROLLED
    for (i64 i = 0; i < z.taps; ++i) {
      const T* row =
          image + ((z.firstPlace + i * g.depth.dilation) * g.height.input + y.firstPlace) * width.input;
      KN_ROLLED
      for (i64 j = 0; j < y.taps; ++j, row += g.height.dilation * width.input) {
        KN_UNROLLED
        for (int k = 0; k < kStride; ++k) __builtin_prefetch(row + first + k * N + kLead);
        // Each row has a chain of comparisons to itself.
        V ofRow = WindowColumns<T, kStride>(first, width.input).read(row, kPadding);
        KN_ROLLED
        for (i64 k = 1; k < width.kernel; ++k) {
          const V value =
              WindowColumns<T, kStride>(first + k * width.dilation, width.input).read(row, kPadding);
          ofRow = keepsLead(ofRow, value) ? ofRow : value;
        }
        best = keepsLead(best, ofRow) ? best : ofRow;
      }
    }
    claim(to + window + kLead);
    storeFirst(to + window, best, width.output - window);
  }
}

}  // namespace kn::pooling

namespace kn {
inline namespace KN_TARGET {

template <class T>
void windowArgmax(Team team, const WindowGeometry& g, const T* x, i64* places) {
  using namespace pooling;
  parallelRange(team, g.batch * g.inputChannels, 1, outputPixels(g) * tapCount(g) / 2,
                [&](i64 begin, i64 end) {
                  KN_ROLLED
                  for (i64 layer = 0; layer < g.depth.output; ++layer) {
                    KN_ROLLED
                    for (i64 row = 0; row < g.height.output;) {
                      const Stretch rows = stretchFrom(g.height, row);
                      i64* const to =
                          places + begin * outputPixels(g) + (layer * g.height.output + row) * g.width.output;
                      KN_ROLLED
                      for (i64 column = 0; column < g.width.output;) {
                        const Stretch columns = stretchFrom(g.width, column);
                        searchBox(g, x + begin * inputPixels(g), to + column, end - begin,
                                  stretchFrom(g.depth, layer), rows, columns);
                        column += columns.windows;
                      }
                      row += rows.windows;
                    }
                  }
                });
}

template <class T>
void windowMax(Team team, const WindowGeometry& g, const T* x, T* y) {
  using namespace pooling;
  if constexpr (kIsFloat<T>) {
    const auto maximizePlanes = [&](i64 begin, i64 end) {
      T* to = y + begin * outputPixels(g);
      KN_ROLLED
      for (const T* image = x + begin * inputPixels(g); begin < end; ++begin, image += inputPixels(g)) {
        KN_ROLLED
        for (i64 layer = 0; layer < g.depth.output; ++layer) {
          const Stretch layers = stretchFrom(g.depth, layer);
          KN_ROLLED
          for (i64 row = 0; row < g.height.output; ++row, to += g.width.output) {
            g.width.stride == 1 ? maximizeRow<T, 1>(g, image, layers, stretchFrom(g.height, row), to)
                                : maximizeRow<T, 2>(g, image, layers, stretchFrom(g.height, row), to);
          }
        }
      }
    };
    parallelRange(team, g.batch * g.inputChannels, 1, outputPixels(g) * tapCount(g) / 4, maximizePlanes);
  }
}

}  // namespace KN_TARGET
}  // namespace kn
