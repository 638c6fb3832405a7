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

/// A band is some rows and columns of a plane of the output. Each row of its copy has a part for each
/// remainder of a place by the stride.
struct Plan {
  i64 batch;
  i64 channels;
  Axis depth;
  Axis height;
  Axis width;
  i64 rowsPerBand;
  i64 columnsPerBand;
  i64 strips;  ///< Bands that lie side by side.
  i64 bands;
  i64 partLength;
  i64 partPitch;
  i64 rowPitch;
  bool isReversed;
  u8* scratch;
  i64 workerBytes;

  [[gnu::always_inline]] bool suits() const { return bands > 0; }
  /// Of one channel of the output.
  [[gnu::always_inline]] i64 planes() const { return batch * depth.output; }
  [[gnu::always_inline]] i64 tapsPerPlane() const { return height.kernel * width.kernel; }
  [[gnu::always_inline]] i64 passes() const { return ceilDiv(tapsPerPlane(), kMaxTaps); }
};

/// So many vectors of the output are worked on together, to have enough sums under way.
constexpr int kSpots = 4;

template <class T>
[[gnu::noinline]] static Plan makePlan(const convolution::Plan& general, bool isReversed) {
  const WindowGeometry& g = general.g;
  if (!general.isDepthwise || maximum(g.height.stride, g.width.stride) > kMaxStride || inputPixels(g) == 0)
    return {};
  const auto axisOf = [=](const WindowAxis& axis) { return isReversed ? reversed(axis) : Axis{axis}; };
  const Axis height = axisOf(g.height), width = axisOf(g.width);
  constexpr i64 kRoom = kThresholds.depthwiseBytes / sizeof(T), kRun = kSpots * kLanes<T>;
  // What lies around a band is copied again for its neighbours, so it should be the smaller part.
  const i64 leastRows = minimum(height.output, height.kernel) * height.stride + reachOf(height);
  const i64 mostColumns = maximum(kRoom / leastRows, reachOf(width) + 1) / width.stride;
  const i64 columns =
      minimum(roundUp(evenPart(width.output, maximum(mostColumns, kRun)), kRun), width.output);
  const i64 length = columns + reachOf(width) / width.stride;
  const i64 pitch = roundUp(length, kLanes<T>) + kLanes<T>, rowPitch = width.stride * pitch;
  const auto rowsIn = [&](i64 elements) {
    return floorDiv(elements / rowPitch - reachOf(height) - 1, height.stride) + 1;
  };
  const i64 rows = minimum(maximum(rowsIn(kRoom), height.kernel), rowsIn(general.workerBytes / sizeof(T)));
  if (rows <= 0) return {};
  const i64 rowsPerBand = evenPart(height.output, rows), strips = ceilDiv(width.output, columns);
  return {.batch = g.batch,
          .channels = g.groups,
          .depth = axisOf(g.depth),
          .height = height,
          .width = width,
          .rowsPerBand = rowsPerBand,
          .columnsPerBand = columns,
          .strips = strips,
          .bands = ceilDiv(height.output, rowsPerBand) * strips,
          .partLength = length,
          .partPitch = pitch,
          .rowPitch = rowPitch,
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

/// The copy of what a band reads. Its zeros are written once, and serve many planes.
template <class T>
struct Band {
  const Plan& plan;
  i64 number;
  Interval rows;
  Interval columns;
  T* data;
  i64 top;   ///< The place of its first row,
  i64 left;  ///< and of its first column.
  Interval inputRows;
  Interval filled[kMaxStride];  ///< For each part, columns of the part or, if they are spaced, of the input.

  [[gnu::always_inline]] Band(const Plan& plan, i64 number, int worker)
      : plan(plan),
        number(number),
        rows(blockOf(number / plan.strips, plan.rowsPerBand, plan.height.output)),
        columns(blockOf(number % plan.strips, plan.columnsPerBand, plan.width.output)),
        data(reinterpret_cast<T*>(plan.scratch + worker * plan.workerBytes)),
        top(rows.begin * plan.height.stride - plan.height.padding),
        left(columns.begin * plan.width.stride - plan.width.padding) {
    const Axis &height = plan.height, &width = plan.width;
    const i64 count = (lengthOf(rows) - 1) * height.stride + reachOf(height) + 1;
    inputRows = stepsInside(-top, height.spacing, count, {0, height.input});
    KN_ROLLED
    for (i64 part = 0; part < width.stride; ++part) {
      filled[part] = width.spacing > 1
                         ? stepsInside(-left, width.spacing, plan.partLength, {0, width.input})
                         : stepsInside(left + part, width.stride, width.input, {0, plan.partLength});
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
    const i64 first = band.filled[part].begin, count = lengthOf(band.filled[part]);
    const T* from = image + band.inputRows.begin * width.input;
    T* to = band.data + band.inputRows.begin * step - band.top * plan.rowPitch + part * plan.partPitch;
    KN_ROLLED
    for (i64 rows = count > 0 ? lengthOf(band.inputRows) : 0; rows > 0;
         --rows, from += width.input, to += step) {
      if (width.spacing > 1) {
        spaceOut(from + first, to + first * width.spacing - band.left, count);
      } else {
        patches::copyRun(from + first * width.stride + part + band.left, width.stride, to + first, count);
      }
    }
  }
}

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
  const i64 end = band.rows.end * width, length = lengthOf(band.columns);
  const T* source = band.data + first * pitch;
  KN_ROLLED
  for (i64 row = (band.rows.begin + first) * width + band.columns.begin, column = 0; row < end;) {
    Spot<T> spots[kSpots];
    KN_UNROLLED
    for (int i = 0; i < kSpots; ++i) {
      spots[i] = i == 0 || row < end ? Spot<T>{source + column, row + column, length - column}
                                     : Spot<T>{spots[0].source, spots[0].place, 0};
      if ((column += kLanes<T>) < length) continue;
      column = 0;
      row += step * width;
      source += step * pitch;
    }
    visit(spots);
  }
}

/// Those of one pass.
struct Taps {
  i64 count;
  i64 offsets[kMaxTaps];  ///< In a band.
  i64 places[kMaxTaps];   ///< In a plane of a channel's filter.
};

/// The taps of a band's row, without those that read only the zeros between rows.
template <class T>
[[gnu::noinline]] static void listTaps(Taps& taps, const Band<T>& band, i64 row, i64 pass) {
  const Plan& plan = band.plan;
  const Axis &height = plan.height, &width = plan.width;
  const Interval all = blockOf(pass, kMaxTaps, plan.tapsPerPlane());
  taps.count = 0;
  KN_ROLLED
  for (i64 tap = all.begin; tap < all.end; ++tap) {
    const i64 down = tap / width.kernel * height.dilation, across = tap % width.kernel * width.dilation;
    if ((band.top + row + down) % height.spacing != 0) continue;
    taps.offsets[taps.count] =
        down * plan.rowPitch + across % width.stride * plan.partPitch + across / width.stride;
    taps.places[taps.count++] = plan.isReversed ? plan.tapsPerPlane() - 1 - tap : tap;
  }
}

/// Sets the output, or adds to it.
template <class T>
[[gnu::noinline]] static void weigh(const Band<T>& band, i64 firstRow, const Taps& taps, const T* filter,
                                    T* output, bool adds) {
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
    for (int i = 0; i < kSpots; ++i) {
      if (adds) sums[i] += loadFirst<N>(output + spots[i].place, spots[i].count);
    }
    KN_UNROLLED
    for (int i = 0; i < kSpots; ++i) storeFirst(output + spots[i].place, sums[i], spots[i].count);
  });
}

/// One plane of one channel of the output.
struct Plane {
  const Plan& plan;
  i64 volume;  ///< Which channel of which image it lies in.
  i64 z;

  [[gnu::always_inline]] Plane(const Plan& plan, i64 channel, i64 index)
      : plan(plan),
        volume(index / plan.depth.output * plan.channels + channel),
        z(index % plan.depth.output) {}

  [[gnu::always_inline]] i64 offset() const {
    return (volume * plan.depth.output + z) * plan.height.output * plan.width.output;
  }

  /// The offset of the plane of the input that a plane of the filter reads, or -1 if that is all zeros.
  [[gnu::always_inline]] i64 sourceOf(i64 layer) const {
    const Axis& depth = plan.depth;
    const i64 tap = plan.isReversed ? depth.kernel - 1 - layer : layer;
    const i64 place = z * depth.stride + tap * depth.dilation - depth.padding;
    if (place < 0 || place % depth.spacing != 0 || place / depth.spacing >= depth.input) return -1;
    return (volume * depth.input + place / depth.spacing) * plan.height.input * plan.width.input;
  }
};

/// Adds a pass over each plane of a channel's filter. The first starts from zero.
template <class T>
KN_INLINE void weighPlane(const Band<T>& band, const Plane& plane, const Taps* taps, const T* x,
                          const T* filter, T* y, bool adds) {
  const Plan& plan = band.plan;
  KN_ROLLED
  for (i64 layer = 0; layer < plan.depth.kernel; ++layer, filter += plan.tapsPerPlane()) {
    const i64 source = plane.sourceOf(layer);
    if (source < 0) continue;
    fill(band, x + source);
    KN_ROLLED
    for (i64 row = 0; row < plan.height.spacing; ++row)
      weigh(band, row, taps[row], filter, y + plane.offset(), adds);
    adds = true;
  }
  KN_ROLLED
  for (i64 row = band.rows.begin; !adds && row < band.rows.end; ++row) {
    __builtin_memset(y + plane.offset() + row * plan.width.output + band.columns.begin, 0,
                     lengthOf(band.columns) * sizeof(T));
  }
}

/// Into how many shares to cut some planes. Those of a share use the same zeros of a band.
KN_INLINE i64 sharesOf(Team team, i64 planes) {
  return minimum(team.workers > 1 ? 4 * team.workers : 1, planes);
}

template <class T>
[[gnu::noinline]] static void convolve(Team team, const Plan& plan, const T* x, const T* filter, T* y) {
  const i64 count = plan.channels * plan.planes(), shares = sharesOf(team, count);
  parallelFor(team, shares * plan.bands, [&](i64 task, int worker) {
    const Band<T> band(plan, task % plan.bands, worker);
    const Interval own = shareOf(task / plan.bands, shares, count);
    KN_ROLLED
    for (i64 pass = 0; pass < plan.passes(); ++pass) {
      Taps taps[kMaxStride];
      KN_ROLLED
      for (i64 row = 0; row < plan.height.spacing; ++row) listTaps(taps[row], band, row, pass);
      KN_ROLLED
      for (i64 i = own.begin; i < own.end; ++i) {
        if (isInterrupted(team, i + pass + band.number, convolution::kBlocksPerPoll)) return;
        const i64 channel = i / plan.planes();
        weighPlane(band, Plane(plan, channel, i % plan.planes()), taps, x,
                   filter + channel * plan.depth.kernel * plan.tapsPerPlane(), y, pass > 0);
      }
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

/// Adds to `dfilter`, a band at a time. Workers share the planes of the filters, and the passes over them.
template <class T>
[[gnu::noinline]] static void addFilterGradient(Team team, const Plan& plan, const T* x, const T* dy,
                                                T* dfilter) {
  const i64 layers = plan.channels * plan.depth.kernel, shares = sharesOf(team, layers);
  parallelFor(team, shares * plan.passes(), [&](i64 task, int worker) {
    const Interval own = shareOf(task / plan.passes(), shares, layers);
    KN_ROLLED
    for (i64 number = 0; number < plan.bands; ++number) {
      const Band<T> band(plan, number, worker);
      Taps taps;
      listTaps(taps, band, 0, task % plan.passes());
      KN_ROLLED
      for (i64 layer = own.begin; layer < own.end; ++layer) {
        Vec<T, kLanes<T>> totals[kMaxTaps];
        patches::clear(reinterpret_cast<T*>(totals), taps.count * kLanes<T>);
        KN_ROLLED
        for (i64 i = 0; i < plan.planes(); ++i) {
          if (isInterrupted(team, layer * plan.planes() + i + number, convolution::kBlocksPerPoll)) return;
          const Plane plane(plan, layer / plan.depth.kernel, i);
          const i64 source = plane.sourceOf(layer % plan.depth.kernel);
          if (source < 0) continue;
          fill(band, x + source);
          correlate(band, taps, dy + plane.offset(), totals);
        }
        KN_ROLLED
        for (i64 tap = 0; tap < taps.count; ++tap)
          dfilter[layer * plan.tapsPerPlane() + taps.places[tap]] += reduceSum(totals[tap]);
      }
    }
  });
}

}  // namespace kn::depthwise
