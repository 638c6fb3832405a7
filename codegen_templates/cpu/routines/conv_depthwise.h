#pragma once

#include "codegen_templates/cpu/routines/conv_plan.h"

// A depthwise convolution uses each element of its patches once, so unfolding them is most of its work. Here
// a band of one channel is copied once instead, with its padding, and in such a way that each tap reads whole
// vectors at a fixed distance. The gradient of the input is a convolution too: of dy, spaced out by zeros.

namespace kn::depthwise {

constexpr i64 kMaxTaps = kThresholds.maxDepthwiseTaps;
constexpr i64 kMaxStride = 2;

/// Output i and tap t read place `i * stride + t * dilation - padding`, and input j is at `j * spacing`.
struct Axis : WindowAxis {
  i64 spacing = 1;
};

KN_INLINE i64 reachOf(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation; }

/// The axis along which dy gives dx, with the taps reversed.
KN_INLINE Axis reversed(const WindowAxis& axis) {
  return {{axis.output, axis.input, axis.kernel, 1, reachOf(axis) - axis.padding, axis.dilation},
          axis.stride};
}

/// Each row of the copy has a part for each remainder of a place by the stride.
struct Plan {
  i64 batch;
  i64 channels;
  Axis height;
  Axis width;
  i64 partLength;
  i64 partPitch;
  i64 rowPitch;
  i64 bands;
  i64 rowsPerBand;  ///< Of the output.
  bool isReversed;
  u8* scratch;
  i64 workerBytes;

  [[gnu::always_inline]] bool suits() const { return bands > 0; }
};

template <class T>
[[gnu::noinline]] static Plan makePlan(const convolution::Plan& general, bool isReversed) {
  const WindowGeometry& g = general.g;
  if (!general.isDepthwise || general.taps > kMaxTaps ||
      maximum(g.height.stride, g.width.stride) > kMaxStride ||
      g.depth.input * g.depth.output * g.depth.kernel != 1 || g.depth.padding != 0 || inputPixels(g) == 0)
    return {};
  const Axis height = isReversed ? reversed(g.height) : Axis{g.height};
  const Axis width = isReversed ? reversed(g.width) : Axis{g.width};
  const i64 length = width.output + reachOf(width) / width.stride;
  const i64 pitch = roundUp(length, kLanes<T>) + kLanes<T>, rowPitch = width.stride * pitch;
  const auto rowsIn = [&](i64 bytes) {
    return floorDiv(bytes / static_cast<i64>(sizeof(T)) / rowPitch - reachOf(height) - 1, height.stride) + 1;
  };
  const i64 rows =
      minimum(maximum(rowsIn(kThresholds.depthwiseBytes), height.kernel), rowsIn(general.workerBytes));
  if (rows <= 0) return {};
  const i64 bands = ceilDiv(height.output, rows);
  return {.batch = g.batch,
          .channels = g.groups,
          .height = height,
          .width = width,
          .partLength = length,
          .partPitch = pitch,
          .rowPitch = rowPitch,
          .bands = bands,
          .rowsPerBand = ceilDiv(height.output, bands),
          .isReversed = isReversed,
          .scratch = general.scratch,
          .workerBytes = general.workerBytes};
}

/// May write zeros up to a vector past the end.
template <class T>
KN_INLINE void spaceOut(const T* from, T* to, i64 count) {
  constexpr int N = kLanes<T>;
  KN_ROLLED
  for (i64 i = 0; i < count; i += N / 2) {
    const Vec<T, N> elements = loadFirst<N>(from + i, count - i);
    store(to + 2 * i, Lanes<N>::template interleave<N, 0>(elements, Vec<T, N>{}));
  }
}

/// The copy of what some rows of the output read. Its zeros are written once, and serve many planes.
template <class T>
struct Band {
  const Plan& plan;
  i64 number;
  Interval rows;
  T* data;
  i64 top;  ///< The place of its first row.
  Interval inputRows;
  Interval columns[kMaxStride];  ///< For each part, those of the part or, if they are spaced, of the input.

  [[gnu::always_inline]] Band(const Plan& plan, i64 number, int worker)
      : plan(plan),
        number(number),
        rows(blockOf(number, plan.rowsPerBand, plan.height.output)),
        data(reinterpret_cast<T*>(plan.scratch + worker * plan.workerBytes)),
        top(rows.begin * plan.height.stride - plan.height.padding) {
    const Axis &height = plan.height, &width = plan.width;
    const i64 count = (lengthOf(rows) - 1) * height.stride + reachOf(height) + 1;
    inputRows = stepsInside(-top, height.spacing, count, {0, height.input});
    KN_ROLLED
    for (i64 part = 0; part < width.stride; ++part) {
      columns[part] =
          width.spacing > 1
              ? stepsInside(width.padding, width.spacing, plan.partLength, {0, width.input})
              : stepsInside(part - width.padding, width.stride, width.input, {0, plan.partLength});
    }
    patches::clear(data, count * plan.rowPitch);
  }
};

template <class T>
[[gnu::noinline]] static void fill(const Band<T>& band, const T* image) {
  const Plan& plan = band.plan;
  const Axis width = plan.width;
  const i64 step = plan.height.spacing * plan.rowPitch;
  KN_ROLLED
  for (i64 part = 0; part < width.stride; ++part) {
    const i64 first = band.columns[part].begin, count = lengthOf(band.columns[part]);
    const T* from = image + band.inputRows.begin * width.input;
    T* to = band.data + band.inputRows.begin * step - band.top * plan.rowPitch + part * plan.partPitch;
    KN_ROLLED
    for (i64 rows = count > 0 ? lengthOf(band.inputRows) : 0; rows > 0;
         --rows, from += width.input, to += step) {
      if (width.spacing > 1) {
        spaceOut(from + first, to + first * width.spacing + width.padding, count);
      } else {
        patches::copyRun(from + first * width.stride + part - width.padding, width.stride, to + first, count);
      }
    }
  }
}

/// So many vectors of the output are worked on together, to have enough sums under way.
constexpr int kSpots = 4;

/// A vector of the output: where its first tap reads, where it lies, and how many elements its row has left.
template <class T>
struct Spot {
  const T* source;
  i64 place;
  i64 count;
};

/// Calls `visit(spots)` for every `step`th row of a band, from its row `first`. Spare spots have no elements.
template <class T, class Visit>
KN_INLINE void forEachSpot(const Band<T>& band, i64 first, i64 step, Visit visit) {
  const i64 width = band.plan.width.output, pitch = band.plan.height.stride * band.plan.rowPitch;
  const i64 end = band.rows.end * width;
  const T* source = band.data + first * pitch;
  KN_ROLLED
  for (i64 row = (band.rows.begin + first) * width, column = 0; row < end;) {
    Spot<T> spots[kSpots];
    KN_UNROLLED
    for (int i = 0; i < kSpots; ++i) {
      spots[i] = i == 0 || row < end ? Spot<T>{source + column, row + column, width - column}
                                     : Spot<T>{spots[0].source, spots[0].place, 0};
      if ((column += kLanes<T>) < width) continue;
      column = 0;
      row += step * width;
      source += step * pitch;
    }
    visit(spots);
  }
}

struct Taps {
  i64 count;
  i64 offsets[kMaxTaps];  ///< In a band.
  i64 places[kMaxTaps];   ///< In a channel's filter.
};

/// The taps of a band's row, without those that read only the zeros between rows.
template <class T>
KN_INLINE void listTaps(Taps& taps, const Band<T>& band, i64 row) {
  const Plan& plan = band.plan;
  const Axis &height = plan.height, &width = plan.width;
  taps.count = 0;
  KN_ROLLED
  for (i64 y = 0; y < height.kernel; ++y) {
    if ((band.top + row + y * height.dilation) % height.spacing != 0) continue;
    KN_ROLLED
    for (i64 x = 0; x < width.kernel; ++x, ++taps.count) {
      const i64 tap = y * width.kernel + x, column = x * width.dilation;
      taps.offsets[taps.count] = y * height.dilation * plan.rowPitch +
                                 column % width.stride * plan.partPitch + column / width.stride;
      taps.places[taps.count] = plan.isReversed ? height.kernel * width.kernel - 1 - tap : tap;
    }
  }
}

template <class T>
[[gnu::noinline]] static void weigh(const Band<T>& band, i64 firstRow, const Taps& taps, const T* filter,
                                    T* output) {
  constexpr int N = kLanes<T>;
  forEachSpot(band, firstRow, band.plan.height.spacing, [&](const Spot<T>* spots) {
    Vec<T, N> sums[kSpots] = {};
    KN_ROLLED
    for (i64 tap = 0; tap < taps.count; ++tap) {
      KN_UNROLLED
      for (int i = 0; i < kSpots; ++i)
        sums[i] =
            fma(splat<N>(filter[taps.places[tap]]), load<N>(spots[i].source + taps.offsets[tap]), sums[i]);
    }
    KN_UNROLLED
    for (int i = 0; i < kSpots; ++i) storeFirst(output + spots[i].place, sums[i], spots[i].count);
  });
}

/// Into how many shares to cut the channels. Those of a share use the same zeros of a band.
KN_INLINE i64 channelShares(Team team, const Plan& plan) {
  return minimum(team.workers > 1 ? 4 * team.workers : 1, plan.channels);
}

/// Fills the band from a channel of each image in turn, and calls `visit` with the offset of its output.
template <class T, class Visit>
KN_INLINE void forEachImage(Team team, const Band<T>& band, const T* x, i64 channel, Visit visit) {
  const Plan& plan = band.plan;
  KN_ROLLED
  for (i64 image = 0; image < plan.batch; ++image) {
    if (isInterrupted(team, channel * plan.batch + image + band.number, convolution::kBlocksPerPoll)) return;
    const i64 plane = image * plan.channels + channel;
    fill(band, x + plane * plan.height.input * plan.width.input);
    visit(plane * plan.height.output * plan.width.output);
  }
}

template <class T>
[[gnu::noinline]] static void convolve(Team team, const Plan& plan, const T* x, const T* filter, T* y) {
  const i64 shares = channelShares(team, plan), size = plan.height.kernel * plan.width.kernel;
  parallelFor(team, shares * plan.bands, [&](i64 task, int worker) {
    const Band<T> band(plan, task % plan.bands, worker);
    const Interval channels = shareOf(task / plan.bands, shares, plan.channels);
    Taps taps[kMaxStride];
    KN_ROLLED
    for (i64 row = 0; row < plan.height.spacing; ++row) listTaps(taps[row], band, row);
    KN_ROLLED
    for (i64 channel = channels.begin; channel < channels.end; ++channel) {
      forEachImage(team, band, x, channel, [&](i64 output) {
        KN_ROLLED
        for (i64 row = 0; row < plan.height.spacing; ++row)
          weigh(band, row, taps[row], filter + channel * size, y + output);
      });
    }
  });
}

/// Adds each tap's products with dy to its total, by way of a shorter sum.
template <class T>
[[gnu::noinline]] static void correlate(const Band<T>& band, const Taps& taps, const T* dy,
                                        Vec<T, kLanes<T>>* totals) {
  constexpr int N = kLanes<T>;
  using V = Vec<T, N>;
  V sums[kMaxTaps];
  patches::clear(reinterpret_cast<T*>(sums), taps.count * N);
  forEachSpot(band, 0, 1, [&](const Spot<T>* spots) {
    V gradients[kSpots];
    KN_UNROLLED
    for (int i = 0; i < kSpots; ++i) gradients[i] = loadFirst<N>(dy + spots[i].place, spots[i].count);
    KN_ROLLED
    for (i64 tap = 0; tap < taps.count; ++tap) {
      V sum = {};
      KN_UNROLLED
      for (int i = 0; i < kSpots; ++i)
        sum = fma(keepFirst(load<N>(spots[i].source + taps.offsets[tap]), spots[i].count, T{0}), gradients[i],
                  sum);
      sums[tap] += sum;
    }
  });
  KN_ROLLED
  for (i64 tap = 0; tap < taps.count; ++tap) totals[tap] += sums[tap];
}

/// Adds to `dfilter`, a band at a time.
template <class T>
[[gnu::noinline]] static void addFilterGradient(Team team, const Plan& plan, const T* x, const T* dy,
                                                T* dfilter) {
  const i64 shares = channelShares(team, plan);
  parallelFor(team, shares, [&](i64 share, int worker) {
    const Interval channels = shareOf(share, shares, plan.channels);
    KN_ROLLED
    for (i64 number = 0; number < plan.bands; ++number) {
      const Band<T> band(plan, number, worker);
      Taps taps;
      listTaps(taps, band, 0);
      KN_ROLLED
      for (i64 channel = channels.begin; channel < channels.end; ++channel) {
        Vec<T, kLanes<T>> totals[kMaxTaps];
        patches::clear(reinterpret_cast<T*>(totals), taps.count * kLanes<T>);
        forEachImage(team, band, x, channel, [&](i64 output) { correlate(band, taps, dy + output, totals); });
        KN_ROLLED
        for (i64 tap = 0; tap < taps.count; ++tap)
          dfilter[channel * taps.count + tap] += reduceSum(totals[tap]);
      }
    }
  });
}

}  // namespace kn::depthwise
