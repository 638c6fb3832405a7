#include <algorithm>

#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"

namespace kiln::onnx {
namespace {

struct ResizedAxis {
  int axis;
  Size length;
  std::optional<double> scale;  // Where the model gives that, and not the length.
};

/// Resizes one axis at a time, as a weighted sum of a few gathers.
class Resizer {
 public:
  /// Before opset 11 there was one way to map coordinates, and one to round them.
  explicit Resizer(Call& n)
      : n_(n),
        mode_(n.choice("mode", {"nearest", "linear", "cubic"})),
        mapping_(n.opset < 11 ? "asymmetric"
                              : n.choice("coordinate_transformation_mode",
                                         {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric",
                                          "tf_half_pixel_for_nn"})),
        rounding_(n.opset < 11 ? ""
                               : n.choice("nearest_mode",
                                          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubicCoefficient_(n.number("cubic_coeff_a", -0.75)),
        excludesOutside_(n.flag("exclude_outside")) {
    n.choice("keep_aspect_ratio_policy", {"stretch"});
    n.ignore({"extrapolation_value"});  // It belongs to a mapping that Kiln lacks.
    if (n.flag("antialias")) throw n.b.error("Kiln has no Resize with `antialias`");
  }

  Tensor resize(const Tensor& x, const ResizedAxis& to) const {
    const Size& size = x.extent(to.axis);
    if (to.length == size && to.scale.value_or(1) == 1) return x;
    n_.b.requireShape({to.length});
    n_.b.require(size - 1, "an empty axis cannot be resized");
    const auto gather = [&](const Tensor& place) {
      return x.at(clamp(place.as(DType::I64), 0, size - 1).withBounds(numpy::Bounds{0, size - 1}), to.axis);
    };
    const Tensor place = sourcePlaces(size, to);
    if (mode_ == "nearest") return gather(nearest(place, to));

    const int reach = mode_ == "linear" ? 1 : 2;
    const DType working = isFloat(x.dtype()) ? x.dtype() : DType::F32;
    std::optional<Tensor> sum, weights;
    for (int offset = 1 - reach; offset <= reach; ++offset) {
      const Tensor neighbour = map(Op::Floor, place) + offset;
      Tensor weight = weightAt(map(Op::Abs, place - neighbour));
      if (excludesOutside_) weight = where((neighbour >= 0) & (neighbour < size), weight, 0);
      const Tensor values = gather(neighbour);
      weight = weight.as(working).alignedWith(values, to.axis);
      sum = sum ? *sum + values * weight : values * weight;
      weights = weights ? *weights + weight : weight;
    }
    return excludesOutside_ ? *sum / *weights : *sum;
  }

 private:
  /// They are f32, as in the runtimes that models are made for, since a tie decides which element is nearest.
  Tensor sourcePlaces(const Size& size, const ResizedAxis& to) const {
    const auto real = [&](const Term& number) { return n_(number.array).as(DType::F32); };
    const Tensor place = real(numpy::positions(n_.b, {to.length}, 0));
    const Tensor scale = to.scale ? real(*to.scale) : real(to.length) / real(size);
    if (mapping_ == "asymmetric") return place / scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (place + 0.5) / scale;
    if (mapping_ == "align_corners") {
      // ONNX's reference and ONNX Runtime disagree about the rest.
      if (to.scale)
        n_.b.require(to.length + scaledSize(-size, *to.scale).value(),
                     "with `align_corners`, the scale must give a whole size, but does not for {}", {size});
      return place * real(size - 1) / real(maximum(to.length - 1, 1));
    }
    const Tensor centre = (place + 0.5) / scale - 0.5;
    return mapping_ == "half_pixel" ? centre : where(real(to.length) > 1, centre, 0);
  }

  Tensor nearest(const Tensor& place, const ResizedAxis& to) const {
    if (rounding_ == "round_prefer_floor") return map(Op::Ceil, place - 0.5);
    if (rounding_ == "round_prefer_ceil") return map(Op::Floor, place + 0.5);
    return map(rounding_ == "ceil" || (rounding_.empty() && to.scale < 1) ? Op::Ceil : Op::Floor, place);
  }

  Tensor weightAt(const Tensor& d) const {
    if (mode_ == "linear") return 1 - d;
    const double a = cubicCoefficient_;
    return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (((d - 5) * d + 8) * d - 4));
  }

  Call& n_;
  std::string mode_;
  std::string mapping_;
  std::string rounding_;
  double cubicCoefficient_;
  bool excludesOutside_;
};

std::vector<ResizedAxis> resizedAxes(Call& n) {
  const Tensor x = n[0];
  const Axes axes = n.axes("axes", n.inputCount(), x.rank()).value_or(ir::axisRange(0, x.rank()));
  // The region of interest, which comes first in later opsets, belongs to a mapping that Kiln lacks.
  const int scalesPlace = n.has(1) && n.opset < 11 ? 1 : 2;
  const Numbers scales = n.has(scalesPlace) ? n.numbersAt(scalesPlace) : n.numbers("scales");
  const Shape lengths = n.has(3) ? n.sizesAt(3) : Shape();
  if (scales.size() + lengths.size() != axes.size() || (!scales.empty() && !lengths.empty()))
    throw n.b.error("each of the {} axes needs either a scale or a size", axes.size());
  std::vector<ResizedAxis> resized;
  for (size_t i = 0; i < lengths.size(); ++i) resized.push_back({axes[i], lengths[i]});
  for (size_t i = 0; i < scales.size(); ++i) {
    const std::optional<Size> length = scaledSize(x.extent(axes[i]), scales[i]);
    if (!length || scales[i] <= 0)
      throw n.b
          .error("a size of {} cannot be scaled by {}", x.extent(axes[i]).str(),
                 static_cast<float>(scales[i]))
          .note({}, "`--dim NAME=N` fixes a dim");
    resized.push_back({axes[i], *length, scales[i]});
  }
  return resized;
}

Results resizeOp(Call& n) {
  const Resizer resizer(n);
  Tensor x = n[0];
  for (const ResizedAxis& axis : resizedAxes(n)) x = resizer.resize(x, axis);
  if (x.dtype() != n[0].dtype()) throw n.b.error("Kiln interpolates only floats, but this is {}", n[0].str());
  return x;
}

}  // namespace

Operators resizeOperators() { return {{"Resize", resizeOp, {1, 2, 3}}, {"Upsample", resizeOp, {1}}}; }

}  // namespace kiln::onnx
