#include "compiler/onnx/operators/sampling.h"

#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window_geometry.h"

namespace kiln::onnx {
namespace {

/// Each tap is a gather in the generated code.
constexpr size_t kMaxGathers = 256;

Taps tapsAround(const Tensor& place, const std::string& mode) {
  if (mode == "nearest") return {{map(Op::Round, place), place.with(Array::ofSize(1))}};
  if (mode.ends_with("linear")) return linearTaps(place);
  Taps taps;
  for (const int offset : {-1, 0, 1, 2}) {
    const Tensor pixel = map(Op::Floor, place) + offset;
    taps.push_back({pixel, cubicWeight(map(Op::Abs, place - pixel), -0.75)});
  }
  return taps;
}

/// The mirrors are at the centres of the end pixels, or at their outer edges.
Tensor reflected(const Tensor& pixel, const Size& size, bool atCentres) {
  const Size period = maximum(2 * size - (atCentres ? 2 : 0), 1);
  const Tensor phase = map(Op::Mod, pixel, period);
  return map(Op::Minimum, phase, (period - (atCentres ? 0 : 1)) - phase);
}

Results gridSampleOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 3);
  const int rank = x.rank() - 2;
  Shape shape = n.withRank(1, x.rank()).shape();
  shape.front() = x.extent(0), shape.back() = rank;
  const Tensor grid = n[1].fitted(shape).as(isFloat(x.dtype()) ? x.dtype() : n[1].dtype());
  const std::string mode = n.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool alignsCorners = n.flag("align_corners");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Size& size = x.extent(axis + 2);
    const Tensor fromStart = grid.at(rank - 1 - axis, -1).withNewAxis(1) + 1;
    Tensor place = alignsCorners ? fromStart / 2 * (size - 1) : (fromStart * size - 1) / 2;
    // Further out nothing changes, and an infinite place would have weights that are NaN.
    if (padding != "reflection") place = clamp(place, -3, size + 2);
    for (Tap& tap : axes.emplace_back(tapsAround(place, mode))) {
      if (padding == "border") tap.place = clamp(tap.place, 0, size - 1);
      if (padding == "reflection") tap.place = reflected(tap.place, size, alignsCorners);
    }
  }
  return sample(x, {x.positions(0), x.positions(1)}, axes).as(x.dtype());
}

Results affineGridOp(Call& n) {
  const Shape size = n.sizesAt(1);
  const int rank = static_cast<int>(size.size()) - 2;
  if (rank != 2 && rank != 3)
    throw n.b.error("the `size` of AffineGrid has 4 or 5 items, not {}", size.size());
  n.b.requireShape(size);
  // The result is [batch, space…, coordinate], and the coordinates run from the last space axis to the first.
  Shape spread(rank + 2, 1);
  spread.front() = size.front(), spread.back() = rank;
  const Tensor theta = n[0].fitted({size.front(), rank, rank + 1});
  Tensor grid = theta.at(rank, 2).reshaped(spread);
  for (int axis = 0; axis < rank; ++axis) {
    const Size& length = size[axis + 2];
    const Tensor twice =
        2 * n(numpy::positions(n.b, withLeading(length, Shape(rank - axis, 1)), 0)).as(theta.dtype());
    const Tensor place =
        n.flag("align_corners") ? twice / maximum(length - 1, 1) - 1 : (twice + 1) / length - 1;
    grid = grid + theta.at(rank - 1 - axis, 2).reshaped(spread) * place;
  }
  return grid;
}

/// Samples each element of each window, and multiplies those by the filters.
Results deformConvOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 3), filter = n.withRank(1, x.rank());
  const Windows w(n, spaceAxesOf(filter));
  const int64_t groups = n.integer("group", 1), offsetGroups = n.integer("offset_group", 1);
  if (groups < 1 || offsetGroups < 1) throw n.b.error("`group` and `offset_group` must be at least 1");
  const Shape output = w.output();
  const Size &batch = x.extent(0), elements = elementCount(w.kernel), windows = elementCount(output);
  const Tensor offsets = n[2].fitted(imageShape(batch, offsetGroups * elements * w.rank(), output))
                             .reshaped({batch, offsetGroups, 1, elements, w.rank(), windows});
  std::vector<Taps> axes;
  for (int axis = 0; axis < w.rank(); ++axis)
    axes.push_back(linearTaps(offsets.at(axis, 4) + (w.places(axis) - w.widths[axis].before)));
  const Tensor channels = n(numpy::positions(n.b, {x.extent(1)}, 0))
                              .reshaped({offsetGroups, floorDiv(x.extent(1), offsetGroups), 1, 1});
  Tensor patches = sample(x, {numpy::positions(n.b, {batch, 1, 1, 1, 1}, 0), channels}, axes);
  if (n.has(4))
    patches = patches * n[4].fitted(imageShape(batch, offsetGroups * elements, output))
                            .reshaped({batch, offsetGroups, 1, elements, windows});
  const Size inner = filter.extent(1) * elements;
  const Tensor y = matmul(filter.reshaped({groups, floorDiv(filter.extent(0), groups), inner}),
                          patches.reshaped({batch, groups, inner, windows}))
                       .reshaped(imageShape(batch, filter.extent(0), output));
  return n.has(3) ? y + n[3].alignedWith(y, 1) : y;
}

}  // namespace

Taps linearTaps(const Tensor& place) {
  const Tensor below = map(Op::Floor, place), fraction = place - below;
  return {{below, 1 - fraction}, {below + 1, fraction}};
}

Tensor cubicWeight(const Tensor& distance, double coefficient) {
  const Tensor& d = distance;
  const double a = coefficient;
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4));
}

Tensor sample(const Tensor& x, const numpy::Indices& leading, const std::vector<Taps>& axes, Op combine) {
  struct Pixel {
    numpy::Indices indices;
    Tensor weight;
    Tensor isInside;
  };
  std::vector<Pixel> pixels{{leading, x.with(Array::ofSize(1)), x.with(Array::ofBool(true))}};
  for (const Taps& taps : axes) {
    if (pixels.size() * taps.size() > kMaxGathers)
      throw x.builder().error("a sample cannot blend more than {} pixels", kMaxGathers);
    const Size last = x.extent(pixels.front().indices.size()) - 1;
    x.builder().require(last, "an empty image cannot be sampled");
    std::vector<Pixel> longer;
    for (const Tap& tap : taps) {
      const Tensor isInside = (tap.place >= 0) & (tap.place <= last);
      const Array index = where(isInside, tap.place, 0).as(DType::I64).withBounds(numpy::Bounds{0, last});
      for (const Pixel& pixel : pixels) {
        longer.push_back({pixel.indices, pixel.weight * tap.weight, pixel.isInside & isInside});
        longer.back().indices.emplace_back(index);
      }
    }
    pixels = std::move(longer);
  }
  std::optional<Tensor> total;
  for (const Pixel& pixel : pixels) {
    const Tensor share = where(pixel.isInside, read(x.builder(), x, pixel.indices), 0) * pixel.weight;
    total = total ? map(combine, *total, share) : share;
  }
  return total.value();
}

Operators samplingOperators() {
  return {{"AffineGrid", affineGridOp, {1}}, {"DeformConv", deformConvOp}, {"GridSample", gridSampleOp}};
}

}  // namespace kiln::onnx
