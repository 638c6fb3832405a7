// Pooling over regions of interest. Data decides how many samples a bin has, so a loop takes them one by one.

#include <cmath>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/sampling.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kMaxSamplingRatio = 1024;
constexpr int64_t kMaxBins = 1 << 16;

/// The positions of the bins along the height or the width, which broadcast to [channel, height, width].
Tensor binPositions(Call& n, const Integers& bins, int axis) {
  return n(numpy::positions(n.b, withLeading(bins[axis], Shape(1 - axis, 1)), 0)).as(n[0].dtype());
}

Integers checkedBins(Call& n, Integers bins) {
  if (bins.size() != 2 || std::min(bins[0], bins[1]) < 1 || std::max(bins[0], bins[1]) > kMaxBins)
    throw n.b.error("a region is pooled to a height and a width, each from 1 to {}", kMaxBins);
  return bins;
}

/// The indices of one example's channels.
numpy::Indices channelsOf(Call& n, const Array& example) {
  return {example, numpy::positions(n.b, {n[0].extent(1), 1, 1}, 0)};
}

/// The sum or the maximum of what `take` gives for each row and column of a grid that has `counts` of them.
/// Those are floats, as are the row and the column. An empty grid gives zeros.
template <class Take>
Tensor poolGrid(Call& n, const Integers& bins, const std::vector<Tensor>& counts, const Size& most,
                Op combine, Take take) {
  const DType dtype = n[0].dtype();
  const Tensor count = counts[0] * counts[1];
  n.b.check(count <= most, "a bin of a region needs {} samples, but the limit for this image is {}",
            {count.as(DType::I64), Array::ofSize(most)});
  const Tensor columns = map(Op::Maximum, counts[1], 1).as(DType::I64);
  const auto step = [&](const Array& index, const Arrays& pooled, const Arrays&) {
    const Tensor next = take(
        std::vector{map(Op::FloorDiv, index, columns).as(dtype), map(Op::Mod, index, columns).as(dtype)});
    return numpy::Scanned{{map(combine, next, pooled[0])}, {}, n(index) + 1 < count.as(DType::I64)};
  };
  const Array none = full(n.b, {n[0].extent(1), bins[0], bins[1]},
                          n(Array::ofFloat(combine == Op::Add ? 0 : -HUGE_VAL)).as(dtype));
  return where(count > 0, scan(n.b, most, {none}, {}, step).carries[0], 0);
}

Results roiAlignOp(Call& n) {
  const Tensor x = n.withRank(0, 4), examples = n.withRank(2, 1),
               boxes = n[1].fitted({examples.extent(0), 4});
  const Integers bins = checkedBins(n, {n.integer("output_height", 1), n.integer("output_width", 1)});
  const int64_t ratio = n.integer("sampling_ratio", 0);
  if (ratio < 0 || ratio > kMaxSamplingRatio)
    throw n.b.error("`sampling_ratio` must be from 0 to {}", kMaxSamplingRatio);
  const bool isCentred = n.opset >= 16 && n.choice("coordinate_transformation_mode",
                                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const Op combine = n.choice("mode", {"avg", "max"}) == "avg" ? Op::Add : Op::Maximum;
  // The limit leaves room for regions that reach far beyond the image.
  const Size most = ratio > 0 ? Size(ratio * ratio) : 16 * (x.extent(2) + 64) * (x.extent(3) + 64);
  const auto pool = [&](const Array&, const Arrays&, const Arrays& region) {
    const Tensor box = n(region[0]) * n.number("spatial_scale", 1) - (isCentred ? 0.5 : 0);
    std::vector<Tensor> sizes, counts;
    for (const int axis : {0, 1}) {
      const Tensor extent = box.at(3 - axis) - box.at(1 - axis);
      sizes.push_back((isCentred ? extent : map(Op::Maximum, extent, 1)) / bins[axis]);
      counts.push_back(ratio > 0 ? n(Array::ofSize(ratio)).as(x.dtype())
                                 : map(Op::Maximum, map(Op::Ceil, sizes[axis]), 0));
    }
    const Tensor pooled = poolGrid(n, bins, counts, most, combine, [&](const std::vector<Tensor>& point) {
      std::vector<Taps> axes;
      for (const int axis : {0, 1}) {
        const Size& length = x.extent(axis + 2);
        const Tensor place = box.at(1 - axis) + binPositions(n, bins, axis) * sizes[axis] +
                             (point[axis] + 0.5) * sizes[axis] / map(Op::Maximum, counts[axis], 1);
        // A sample within a pixel of the image moves to its edge, and any other is zero.
        axes.push_back(linearTaps(where((place < -1) | (place > length), -2, clamp(place, 0, length - 1))));
      }
      return sample(x, channelsOf(n, region[1]), axes, combine);
    });
    return numpy::Scanned{
        {}, {combine == Op::Add ? pooled / map(Op::Maximum, counts[0] * counts[1], 1) : pooled}};
  };
  return scan(n.b, examples.extent(0), {}, {boxes, examples}, pool).outputs;
}

Results maxRoiPoolOp(Call& n) {
  const Tensor x = n.withRank(0, 4), regions = n.withRank(1, 2).fitted({n[1].extent(0), 5});
  const Integers bins = checkedBins(n, n.integers("pooled_shape"));
  const auto pool = [&](const Array&, const Arrays&, const Arrays& region) {
    const Tensor scaled = n(region[0]) * n.number("spatial_scale", 1);
    const Tensor box = map(Op::Sign, scaled) * map(Op::Floor, map(Op::Abs, scaled) + 0.5);
    std::vector<Tensor> starts, lasts, counts;
    for (const int axis : {0, 1}) {
      const Tensor first = box.at(2 - axis), bin = binPositions(n, bins, axis);
      const Tensor size = map(Op::Maximum, box.at(4 - axis) - first + 1, 1) / bins[axis];
      starts.push_back(clamp(map(Op::Floor, bin * size) + first, 0, x.extent(axis + 2)));
      lasts.push_back(clamp(map(Op::Ceil, (bin + 1) * size) + first, 0, x.extent(axis + 2)) - 1);
      counts.push_back(n(max(n.b, lasts[axis] - starts[axis] + 1, ir::axisRange(0, bin.rank()))));
    }
    const auto take = [&](const std::vector<Tensor>& point) {
      std::vector<Taps> axes;
      for (const int axis : {0, 1}) {
        const Tensor place =
            where(starts[axis] <= lasts[axis], map(Op::Minimum, starts[axis] + point[axis], lasts[axis]), -1);
        axes.push_back({{place, n(Array::ofFloat(1))}});
      }
      return sample(x, channelsOf(n, n(region[0]).at(0).as(DType::I64)), axes);
    };
    return numpy::Scanned{{}, {poolGrid(n, bins, counts, x.extent(2) * x.extent(3), Op::Maximum, take)}};
  };
  return scan(n.b, regions.extent(0), {}, {regions}, pool).outputs;
}

}  // namespace

Operators regionOperators() { return {{"MaxRoiPool", maxRoiPoolOp}, {"RoiAlign", roiAlignOp}}; }

}  // namespace kiln::onnx
