#include <algorithm>
#include <limits>

#include "compiler/numpy/making.h"
#include "compiler/numpy/networks.h"
#include "compiler/numpy/reductions.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// It keeps the routines' arithmetic on windows far from overflow.
constexpr int64_t kMaxWindowSetting = INT32_MAX;

Shape spaceAxesOf(const Array& x) { return {x.shape().begin() + 2, x.shape().end()}; }

/// How a window moves over the space axes of a node's first input.
class Windows {
 public:
  /// A pooling has no filter.
  Windows(Call& n, const std::optional<Tensor>& filter) : n_(n), input_(spaceAxesOf(n.withLeastRank(0, 3))) {
    if (rank() > 3) throw n.b.error("Kiln's windows have 1 to 3 space axes, but this has {}", rank());
    const Integers declared = setting("kernel_shape", rank(), 1);
    kernel = filter ? spaceAxesOf(*filter) : Shape(declared.begin(), declared.end());
    if (n.has("kernel_shape") ? kernel != Shape(declared.begin(), declared.end()) : !filter)
      throw n.b.error("`kernel_shape` is missing, or is not the filter's");
    sliding = {setting("strides", rank(), 1), Integers(rank(), 0), setting("dilations", rank(), 1)};
    mode = n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
    const Integers pads = setting("pads", 2 * rank(), 0);
    for (int axis = 0; axis < rank(); ++axis)
      widths.push_back(mode == "NOTSET" ? numpy::Padding{pads[axis], pads[rank() + axis]} : numpy::Padding());
  }

  int rank() const { return input_.size(); }
  bool keepsSize() const { return mode.starts_with("SAME"); }
  Size reach(int axis) const { return (kernel[axis] - 1) * sliding.dilation[axis] + 1; }

  /// A list whose items are `least` by default.
  Integers setting(std::string_view name, size_t count, int64_t least) const {
    const Integers values = n_.has(name) ? n_.integers(name) : Integers(count, least);
    if (values.size() != count || std::ranges::min(values) < least ||
        std::ranges::max(values) > kMaxWindowSetting)
      throw n_.b.error("`{}` must hold {} values from {} to {}", name, count, least, kMaxWindowSetting);
    return values;
  }

  numpy::Padding halves(const Size& total) const {
    const Size less = floorDiv(total, 2);
    return mode == "SAME_UPPER" ? numpy::Padding{less, total - less} : numpy::Padding{total - less, less};
  }

  void applyAutomaticPadding() {
    for (int axis = 0; keepsSize() && axis < rank(); ++axis) {
      const int64_t stride = sliding.strides[axis];
      widths[axis] =
          halves(n_.b.atLeastZero(floorDiv(input_[axis] - 1, stride) * stride + reach(axis) - input_[axis]));
    }
  }

  /// What `ceil_mode` adds, so that a last window may hang over the end as long as it starts before the
  /// padding.
  Paddings overhang() const {
    Paddings extra(rank());
    const bool roundsUp = n_.flag("ceil_mode") && !keepsSize();
    for (int axis = 0; roundsUp && axis < rank(); ++axis) {
      const int64_t stride = sliding.strides[axis];
      const Size padded = input_[axis] + widths[axis].before + widths[axis].after;
      const Size needed = ceilDiv(padded - reach(axis), stride) * stride + reach(axis) - padded;
      extra[axis].after = n_.b.atLeastZero(
          minimum(needed.isConstant() ? needed : stride - 1, reach(axis) - 1 - widths[axis].after));
    }
    return extra;
  }

  /// Leaves the padding that is the same at both ends to the primitive, which copies nothing.
  void absorbEvenPadding(bool isPooling) {
    for (int axis = 0; axis < rank(); ++axis) {
      const std::optional<int64_t> width = widths[axis].before.asConstant();
      if (!width || widths[axis].after != *width || (isPooling && *width > kernel[axis].constantTerm() / 2))
        continue;
      sliding.padding[axis] = *width;
      widths[axis] = {};
    }
  }

  Integers poolSizes() const { return n_.integers("kernel_shape"); }

  Shape kernel;
  numpy::Sliding sliding;
  std::string mode;
  Paddings widths;

 private:
  Call& n_;
  Shape input_;
};

Tensor padSpace(const Tensor& x, Paddings widths, const Term& value) {
  widths.insert(widths.begin(), 2, {});
  return padOrCrop(x, widths, value);
}

Tensor withBias(Call& n, const Tensor& y) { return n.has(2) ? y + n[2].alignedWith(y, 1) : y; }

Results convOp(Call& n) {
  const Tensor filter = n.withRank(1, n[0].rank());
  Windows w(n, filter);
  w.applyAutomaticPadding();
  w.absorbEvenPadding(false);
  const int64_t groups = n.integer("group", 1);
  Shape shape = n[0].shape();
  shape[1] = filter.extent(1) * groups;
  return withBias(n, n(conv(n.b, padSpace(n[0].fitted(shape), w.widths, 0), filter, w.sliding, groups)));
}

Results convTransposeOp(Call& n) {
  const Tensor filter = n.withRank(1, n[0].rank());
  Windows w(n, filter);
  const Tensor full = n(transposedConv(n.b, n[0], filter, w.sliding, n.integer("group", 1)));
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
  Results results = maxPool(n.b, x, w.poolSizes(), w.sliding);
  if (n.wantsOutput(1))
    results.push_back(atWindowMaxima(n.b, x, padSpace(flatPlaces(n[0], isColumnMajor), w.widths, -1),
                                     w.poolSizes(), w.sliding));
  return results;
}

/// The means of windows in which whatever lies outside `x` counts as zero.
Tensor poolMeans(const Tensor& x, Windows w, const Paddings& extra) {
  for (int axis = 0; axis < w.rank(); ++axis) w.widths[axis].after += extra[axis].after;
  w.absorbEvenPadding(true);
  return x.with(averagePool(x.builder(), padSpace(x, w.widths, 0), w.poolSizes(), w.sliding));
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
  Tensor counted =
      n(full(n.b, withLeading(1, withLeading(1, spaceAxesOf(n[0]))), n(Array::ofSize(1)).as(means.dtype())));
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
      {"Conv", convOp},
      {"ConvTranspose", convTransposeOp},
      {"GlobalAveragePool", globalPoolOp<numpy::mean>},
      {"GlobalMaxPool", globalPoolOp<numpy::max>},
      {"LRN", lrnOp},
      {"LpPool", lpPoolOp},
      {"MaxPool", maxPoolOp},
  };
}

}  // namespace kiln::onnx
