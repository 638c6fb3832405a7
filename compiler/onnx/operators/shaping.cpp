#include "compiler/onnx/operators/shaping.h"

#include <algorithm>

#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/sizes.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

Results reshapeOp(Call& n) {
  Shape shape = n.sizesAt(1);
  if (!n.flag("allowzero"))
    for (int axis = 0; axis < std::ssize(shape); ++axis)
      if (shape[axis] == 0) shape[axis] = n[0].extent(axis);
  return n[0].reshaped(shape);
}

Results flattenOp(Call& n) {
  const int rank = n[0].rank();
  return flattened(n[0], n.integer("axis", 1) == rank ? rank : n.axis(1, rank));
}

/// A rank cannot differ from call to call, so these are the axes of size 1 when the dims are large.
Axes axesOfSizeOne(const Tensor& x) {
  Axes axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Size& size = x.extent(axis);
    if (numpy::negativeForLargeDims(size - 2) && numpy::negativeForLargeDims(-size)) {
      axes.push_back(axis);
    } else {
      x.builder().require(
          maximum(size - 2, -size),
          fmt::format("a Squeeze without axes would drop axis {} of {}, which is 1 only in this call: "
                      "fix its dims with `--dim NAME=N`",
                      axis, x.str()));
    }
  }
  return axes;
}

Results squeezeOp(Call& n) {
  const Tensor x = n[0];
  Axes dropped = n.axes("axes", 1, x.rank()).value_or(Axes());
  if (dropped.empty()) dropped = axesOfSizeOne(x);
  std::ranges::sort(dropped);
  Shape shape = x.shape();
  for (const int axis : dropped) shape[axis] = 1;
  return squeeze(n.b, x.fitted(shape), dropped);
}

Results unsqueezeOp(Call& n) {
  const std::optional<Shape> given = n.sizes("axes", 1);
  if (!given) throw n.b.error("Unsqueeze lacks its axes");
  Axes axes = *n.axes("axes", 1, n[0].rank() + given->size());
  std::ranges::sort(axes);
  return keepDims(n.b, n[0], axes);
}

Results transposeOp(Call& n) {
  const Axes order = normalizeAxes(n.b, n.integers("perm"), n[0].rank());
  return order.empty() ? transpose(n.b, n[0]) : transpose(n.b, n[0], order);
}

Results concatOp(Call& n) {
  Arrays parts = n.inputsFrom(0);
  int rank = n[0].rank();
  for (const Array& part : parts) rank = std::max(rank, part.rank());
  // PyTorch lets an empty vector join anything.
  if (rank > 1) std::erase_if(parts, [](const Array& part) { return part.shape() == Shape{0}; });
  return concatenate(n.b, parts, normalizeAxis(n.b, n.integer("axis"), parts.front().rank()));
}

Results splitOp(Call& n) {
  const Tensor x = n[0];
  const int axis = n.axis(0, x.rank());
  const int64_t count = n.outputCount();
  std::optional<Shape> lengths = n.sizes("split", 1);
  if (count == 0 || n.integer("num_outputs", count) != count || (lengths && std::ssize(*lengths) != count))
    throw n.b.error("the parts of this Split are not as many as its {} outputs", count);
  if (!lengths && n.opset < 18) return split(n.b, x, count, axis);
  if (!lengths) {
    lengths = Shape(count, ceilDiv(x.extent(axis), count));
    lengths->back() = x.extent(axis) - lengths->front() * (count - 1);
  }
  return splitInto(x, axis, *lengths);
}

Results expandOp(Call& n) {
  const Shape wanted = n.sizesAt(1);
  n.b.requireShape(wanted);
  const Shape shape = n.broadcaster.commonShape(n[0].shape(), wanted);
  return full(n.b, shape, n.broadcaster.stretch(n[0], shape));
}

Results depthToSpaceOp(Call& n) {
  const Tensor x = n.withRank(0, 4);
  const Size block = n.integer("blocksize"), channels = floorDiv(x.extent(1), block * block);
  const Size &batch = x.extent(0), &height = x.extent(2), &width = x.extent(3);
  const Tensor spread =
      n.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? x.reshaped({batch, block, block, channels, height, width}).transposed({0, 3, 4, 1, 5, 2})
          : x.reshaped({batch, channels, block, block, height, width}).transposed({0, 1, 4, 2, 5, 3});
  return spread.reshaped({batch, channels, height * block, width * block});
}

Results spaceToDepthOp(Call& n) {
  const Tensor x = n.withRank(0, 4);
  const Size block = n.integer("blocksize"), height = floorDiv(x.extent(2), block),
             width = floorDiv(x.extent(3), block);
  return x.reshaped({x.extent(0), x.extent(1), height, block, width, block})
      .transposed(n.choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4} : Axes{0, 1, 3, 5, 2, 4})
      .reshaped({x.extent(0), x.extent(1) * block * block, height, width});
}

/// What the negative widths take away.
numpy::Padding cutOf(const numpy::Builder& b, const numpy::Padding& widths) {
  const auto cut = [&](const Size& width) { return b.knownNonNegative(width) ? 0 : b.atLeastZero(-width); };
  return {cut(widths.before), cut(widths.after)};
}

/// What the positive ones add.
numpy::Padding growthOf(const numpy::Builder& b, const numpy::Padding& widths) {
  const numpy::Padding cut = cutOf(b, widths);
  return {widths.before + cut.before, widths.after + cut.after};
}

Tensor cropped(const Tensor& x, int axis, const numpy::Padding& cut) {
  return x.part(axis, cut.before, x.extent(axis) - cut.before - cut.after);
}

/// The place inside an axis from which each place around it is copied.
Tensor paddingSource(const Tensor& place, const Size& size, const std::string& mode) {
  if (mode == "edge") return clamp(place, 0, size - 1);
  if (mode == "wrap") return map(Op::Mod, place, size);
  const Size period = maximum(2 * size - 2, 1);
  const Tensor phase = map(Op::Mod, place, period);
  return map(Op::Minimum, phase, period - phase);
}

Results padOp(Call& n) {
  Tensor x = n[0];
  const Axes axes = n.axes("axes", 3, x.rank()).value_or(ir::axisRange(0, x.rank()));
  const Shape pads = n.sizes("pads", 1).value_or(Shape());
  if (pads.size() != 2 * axes.size())
    throw n.b.error("{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), pads.size());
  Paddings widths(x.rank());
  for (size_t i = 0; i < axes.size(); ++i) widths[axes[i]] = {pads[i], pads[axes.size() + i]};
  const Tensor value = (n.has(2) ? n[2].reshaped({}) : n(Array::ofFloat(n.number("value", 0)))).as(x.dtype());
  const std::string mode = n.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "constant") return padOrCrop(x, widths, value);
  for (const int axis : axes) {
    // What is cut off one end is not copied to the other.
    x = cropped(x, axis, cutOf(n.b, widths[axis]));
    const auto [before, after] = growthOf(n.b, widths[axis]);
    if (before == 0 && after == 0) continue;
    const Size size = x.extent(axis);
    n.b.require(maximum(size - 1, -before - after), "an empty axis cannot be padded with its own elements");
    const Tensor place = n(numpy::positions(n.b, {before + size + after}, 0)) - before;
    x = x.at(paddingSource(place, size, mode).withBounds(numpy::Bounds{0, size - 1}), axis);
  }
  return x;
}

Results centerCropPadOp(Call& n) {
  const Tensor x = n[0];
  const Shape wanted = n.sizesAt(1);
  const Axes axes = n.axes("axes", n.inputCount(), x.rank()).value_or(ir::axisRange(0, x.rank()));
  if (wanted.size() != axes.size())
    throw n.b.error("{} axes need as many sizes, not {}", axes.size(), wanted.size());
  n.b.requireShape(wanted);
  Paddings widths(x.rank());
  Shape shape = x.shape();
  for (size_t i = 0; i < axes.size(); ++i) {
    const Size growth = wanted[i] - std::exchange(shape[axes[i]], wanted[i]);
    const Size before = floorDiv(n.b.atLeastZero(growth), 2) - floorDiv(n.b.atLeastZero(-growth), 2);
    widths[axes[i]] = {before, growth - before};
  }
  return padOrCrop(x, widths, 0).fitted(shape);
}

Results tileOp(Call& n) {
  const Shape counts = n.sizesAt(1);
  return tile(n.b, n.withRank(0, counts.size()), counts);
}

}  // namespace

Tensor padOrCrop(Tensor x, const Paddings& widths, const Term& value) {
  numpy::Builder& b = x.builder();
  Paddings growth, cuts;
  bool grows = false;
  for (const numpy::Padding& width : widths) {
    growth.push_back(growthOf(b, width));
    cuts.push_back(cutOf(b, width));
    grows |= growth.back().before != 0 || growth.back().after != 0;
  }
  // Padding comes first, since a cut at one end may reach into what the other end adds.
  if (grows) x = x.with(pad(b, x, growth, cast(b, value.array, x.kind())));
  for (int axis = 0; axis < x.rank(); ++axis) x = cropped(x, axis, cuts[axis]);
  return x;
}

Arrays splitInto(const Tensor& x, int axis, const Shape& lengths) {
  Arrays parts;
  Size start;
  for (const Size& length : lengths) {
    parts.push_back(x.part(axis, start, length));
    start += length;
  }
  x.builder().require(start - x.extent(axis), "parts of {} in all do not cover an axis of size {}",
                      {start, x.extent(axis)});
  return parts;
}

Tensor flattened(const Tensor& x, int axis) {
  const auto middle = x.shape().begin() + axis;
  return x.reshaped(
      {elementCount(Shape(x.shape().begin(), middle)), elementCount(Shape(middle, x.shape().end()))});
}

Operators shapingOperators() {
  return {
      {"CenterCropPad", centerCropPadOp, {1}},
      {"Concat", concatOp},
      {"DepthToSpace", depthToSpaceOp},
      {"Expand", expandOp, {1}},
      {"Flatten", flattenOp},
      {"Pad", padOp, {1, 3}},
      {"Reshape", reshapeOp, {1}},
      {"SpaceToDepth", spaceToDepthOp},
      {"Split", splitOp, {1}},
      {"Squeeze", squeezeOp, {1}},
      {"Tile", tileOp, {1}},
      {"Transpose", transposeOp},
      {"Unsqueeze", unsqueezeOp, {1}},
  };
}

}  // namespace kiln::onnx
