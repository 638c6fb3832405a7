#include "compiler/onnx/operators/window_geometry.h"

#include <algorithm>

#include "compiler/numpy/making.h"

namespace kiln::onnx {

Tensor padSpace(const Tensor& x, Paddings widths, const Term& value) {
  widths.insert(widths.begin(), 2, {});
  return padOrCrop(x, widths, value);
}

Windows::Windows(Call& n, Shape input, const std::optional<Shape>& filter) : n_(n), input_(std::move(input)) {
  if (input_.empty() || (filter && filter->size() != input_.size()))
    throw n.b.error("a window needs a size for each space axis, and at least one");
  const Integers declared = setting("kernel_shape", rank(), 1);
  kernel = filter ? *filter : Shape(declared.begin(), declared.end());
  if (n.has("kernel_shape") ? kernel != Shape(declared.begin(), declared.end()) : !filter)
    throw n.b.error("`kernel_shape` is missing, or is not the filter's");
  sliding = {setting("strides", rank(), 1), Integers(rank(), 0), setting("dilations", rank(), 1)};
  mode = n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  const Integers pads = setting("pads", 2 * rank(), 0);
  for (int axis = 0; axis < rank(); ++axis)
    widths.push_back(mode == "NOTSET" ? numpy::Padding{pads[axis], pads[rank() + axis]} : numpy::Padding());
}

Shape Windows::output() const {
  Shape counts;
  for (int axis = 0; axis < rank(); ++axis) {
    const Size padded = input_[axis] + widths[axis].before + widths[axis].after + 2 * sliding.padding[axis];
    n_.b.require(kernel[axis] - 1, "a window cannot be empty");
    n_.b.require(padded - reach(axis),
                 "a window of {} does not fit a space axis of size {}, padding included",
                 {reach(axis), padded});
    counts.push_back(floorDiv(padded - reach(axis), sliding.strides[axis]) + 1);
  }
  return counts;
}

Integers Windows::setting(std::string_view name, size_t count, int64_t least) const {
  const Integers values = n_.has(name) ? n_.integers(name) : Integers(count, least);
  if (values.size() != count || std::ranges::min(values) < least ||
      std::ranges::max(values) > kMaxWindowSetting)
    throw n_.b.error("`{}` must hold {} values from {} to {}", name, count, least, kMaxWindowSetting);
  return values;
}

numpy::Padding Windows::halves(const Size& total) const {
  const Size less = floorDiv(total, 2);
  return mode == "SAME_UPPER" ? numpy::Padding{less, total - less} : numpy::Padding{total - less, less};
}

void Windows::applyAutomaticPadding() {
  for (int axis = 0; keepsSize() && axis < rank(); ++axis) {
    const int64_t stride = sliding.strides[axis];
    widths[axis] =
        halves(n_.b.atLeastZero(floorDiv(input_[axis] - 1, stride) * stride + reach(axis) - input_[axis]));
  }
}

Paddings Windows::overhang() const {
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

void Windows::absorbEvenPadding(bool isPooling) {
  for (int axis = std::max(rank() - kMaxPrimitiveAxes, 0); axis < rank(); ++axis) {
    const std::optional<int64_t> width = widths[axis].before.asConstant();
    if (!width || widths[axis].after != *width || (isPooling && *width > kernel[axis].constantTerm() / 2))
      continue;
    sliding.padding[axis] = *width;
    widths[axis] = {};
  }
}

Tensor Windows::places(int axis) const {
  const auto flatPositions = [&](const Shape& shape) {
    return n_(numpy::positions(n_.b, shape, axis)).reshaped({elementCount(shape)});
  };
  return flatPositions(kernel).withNewAxis(1) * sliding.dilation[axis] +
         flatPositions(output()) * sliding.strides[axis];
}

}  // namespace kiln::onnx
