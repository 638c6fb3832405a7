#include <algorithm>
#include <limits>

#include "compiler/numpy/making.h"
#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/integer_products.h"
#include "compiler/onnx/operators/sliding.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/operators/window_geometry.h"

namespace kiln::onnx {
namespace {

Tensor withBias(Call& n, const Tensor& y) { return n.has(2) ? y + n[2].alignedWith(y, 1) : y; }

Results convOp(Call& n) {
  const Tensor filter = n.withRank(1, n.withLeastRank(0, 3).rank());
  if (const std::optional<Tensor> y = convolutionOfCodes(n, n[0], filter)) return withBias(n, *y);
  Windows w(n, spaceAxesOf(filter));
  w.applyAutomaticPadding();
  w.absorbEvenPadding(false);
  const int64_t groups = n.integer("group", 1);
  const Tensor x = n[0].fitted(imageShape(n[0].extent(0), filter.extent(1) * groups, spaceAxesOf(n[0])));
  return withBias(n, slidingProducts(padSpace(x, w.widths, 0), filter, w.sliding, groups));
}

Results convTransposeOp(Call& n) {
  const Tensor filter = n.withRank(1, n.withLeastRank(0, 3).rank());
  Windows w(n, spaceAxesOf(filter));
  const Tensor x = n[0].fitted(imageShape(n[0].extent(0), filter.extent(0), spaceAxesOf(n[0])));
  const Tensor full = slidingTransposedProducts(x, filter, w.sliding, n.integer("group", 1));
  const Integers extra = w.setting("output_padding", w.rank(), 0);
  const Integers wanted = w.setting("output_shape", w.rank(), 0);
  for (int axis = 0; axis < w.rank(); ++axis) {
    numpy::Padding& cut = w.widths[axis];
    if (n.has("output_shape") || w.keepsSize()) {
      const Size size =
          n.has("output_shape") ? Size(wanted[axis]) : n[0].extent(axis + 2) * w.sliding.strides[axis];
      const Size total = full.extent(axis + 2) + extra[axis] - size;
      cut = w.halves(n.b.atLeastZero(total));
      cut.after = total - cut.before;
    }
    cut = {-cut.before, extra[axis] - cut.after};
  }
  return withBias(n, padSpace(full, w.widths, 0));
}

/// Each element's place in the whole tensor, with the space axes in either order.
Tensor flatPlaces(const Tensor& x, bool isColumnMajor) {
  Axes order = ir::axisRange(0, x.rank());
  if (isColumnMajor) std::reverse(order.begin() + 2, order.end());
  return x.with(numpy::positions(x.builder(), {elementCount(x.shape())}, 0))
      .reshaped(sizesAt(x.shape(), order))
      .transposed(order);
}

Results maxPoolOp(Call& n) {
  Windows w(n, std::nullopt);
  w.applyAutomaticPadding();
  const Paddings extra = w.overhang();
  for (int axis = 0; axis < w.rank(); ++axis) w.widths[axis].after += extra[axis].after;
  w.absorbEvenPadding(true);
  const Tensor x = padSpace(n[0], w.widths, -std::numeric_limits<double>::infinity());
  const bool isColumnMajor = n.flag("storage_order");
  std::optional<Tensor> places;
  if (n.wantsOutput(1)) places = padSpace(flatPlaces(n[0], isColumnMajor), w.widths, -1);
  return slidingMaxima(x, places, w.poolSizes(), w.sliding);
}

/// The indices are places in the whole result.
Results maxUnpoolOp(Call& n) {
  const Windows w(n, std::nullopt);
  const Tensor x = n[0];
  Shape shape = x.shape();
  for (int axis = 0; axis < w.rank(); ++axis)
    shape[axis + 2] = (shape[axis + 2] - 1) * w.sliding.strides[axis] + w.reach(axis) -
                      w.widths[axis].before - w.widths[axis].after;
  if (n.has(2)) {
    const Shape wanted = n.sizesAt(2);
    if (std::ssize(wanted) != x.rank())
      throw n.b.error("the `output_shape` for {} needs {} sizes", x.str(), x.rank());
    // Until opset 22, ONNX's tests and ONNX Runtime count the places in different shapes.
    if (n.opset < 22 && wanted != shape)
      throw n.b.error(
          "before opset 22, the indices of MaxUnpool are ambiguous unless its `output_shape` is {}",
          toString(shape));
    shape = wanted;
  }
  n.b.requireShape(shape);
  const Array zeros = numpy::zeros(n.b, {elementCount(shape)}, x.kind());
  return n(write(n.b, zeros, {n[1].fitted(x.shape())}, x, ir::Write::Set)).reshaped(shape);
}

/// Adds each column to the window that it stands for.
Results col2ImOp(Call& n) {
  const Tensor x = n.withRank(0, 3);
  const Shape image = n.sizesAt(1);
  n.b.requireShape(image);
  const Windows w(n, image, n.sizesAt(2));
  Shape padded;
  Paddings cuts;
  numpy::Indices indices(2, numpy::Slice());
  for (int axis = 0; axis < w.rank(); ++axis) {
    padded.push_back(image[axis] + w.widths[axis].before + w.widths[axis].after);
    cuts.push_back({-w.widths[axis].before, -w.widths[axis].after});
    indices.emplace_back(w.places(axis).withBounds(numpy::Bounds{0, padded.back() - 1}));
  }
  const Size elements = elementCount(w.kernel), channels = floorDiv(x.extent(1), elements);
  const Tensor columns = x.reshaped({x.extent(0), channels, elements, elementCount(w.output())});
  const Array zeros = numpy::zeros(n.b, imageShape(x.extent(0), channels, padded), x.kind());
  return padSpace(n(write(n.b, zeros, indices, columns, ir::Write::Add)), cuts, 0);
}

bool isEmptyPadding(const Paddings& widths) {
  return std::ranges::all_of(
      widths, [](const numpy::Padding& width) { return width.before == 0 && width.after == 0; });
}

Results averagePoolOp(Call& n) {
  Windows w(n, std::nullopt);
  w.applyAutomaticPadding();
  const Paddings extra = w.overhang();
  const Tensor means = poolMeans(n[0], w, extra);
  Tensor counted = n(full(n.b, imageShape(1, 1, spaceAxesOf(n[0])), n(Array::ofSize(1)).as(means.dtype())));
  if (n.flag("count_include_pad"))
    counted = padSpace(counted, std::exchange(w.widths, Paddings(w.rank())), 1);
  return isEmptyPadding(w.widths) && isEmptyPadding(extra) ? means : means / poolMeans(counted, w, extra);
}

Results lpPoolOp(Call& n) {
  Windows w(n, std::nullopt);
  w.applyAutomaticPadding();
  const auto p = static_cast<double>(n.integer("p", 2));
  const Tensor means = poolMeans(map(Op::Pow, map(Op::Abs, n[0]), p), w, w.overhang());
  return map(Op::Pow, means * elementCount(w.kernel), 1 / p);
}

template <Array (*reduce)(numpy::Builder&, const Array&, const Axes&)>
Results globalPoolOp(Call& n) {
  const Axes space = ir::axisRange(2, n.withLeastRank(0, 2).rank());
  return keepDims(n.b, reduce(n.b, n[0], space), space);
}

Results globalLpPoolOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  const Axes space = ir::axisRange(2, x.rank());
  const auto p = static_cast<double>(n.integer("p", 2));
  if (p == 2) return keepDims(n.b, norm(n.b, x, space), space);
  return map(Op::Pow, sumOver(map(Op::Pow, map(Op::Abs, x), p), space), 1 / p);
}

Results lrnOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  const int64_t size = n.integer("size");
  if (size < 1 || size > kMaxWindowSetting) throw n.b.error("the `size` of LRN cannot be {}", size);
  const Shape planes{x.extent(0), 1, x.extent(1), elementCount(spaceAxesOf(x))};
  const Tensor squares = padSpace((x * x).reshaped(planes), {{(size - 1) / 2, size / 2}, {}}, 0);
  const Tensor means = n(averagePool(n.b, squares, {size, 1}, {})).reshaped(x.shape());
  return x / map(Op::Pow, n.number("bias", 1) + n.number("alpha", 1e-4) * means, n.number("beta", 0.75));
}

}  // namespace

Operators windowOperators() {
  return {
      {"AveragePool", averagePoolOp},
      {"Col2Im", col2ImOp, {1, 2}},
      {"Conv", convOp},
      {"ConvTranspose", convTransposeOp},
      {"GlobalAveragePool", globalPoolOp<numpy::mean>},
      {"GlobalLpPool", globalLpPoolOp},
      {"GlobalMaxPool", globalPoolOp<numpy::max>},
      {"LRN", lrnOp},
      {"LpPool", lpPoolOp},
      {"MaxPool", maxPoolOp},
      {"MaxUnpool", maxUnpoolOp, {2}},
  };
}

}  // namespace kiln::onnx
