#include <algorithm>
#include <cmath>

#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_formulas.h"

namespace kiln::onnx {
namespace {

struct ResizedAxis {
  int axis;
  Size length;
  std::optional<float> scale;  // Where the model gives that, and not the length.
  int place;                   // Among the resized axes.
};

/// Resizes one axis at a time, as a weighted sum of a few gathers.
class Resizer {
 public:
  /// Before opset 11 there was one way to map coordinates, and one to round them.
  explicit Resizer(Call& n)
      : n_(n),
        mode_(n.choice("mode", {"nearest", "linear", "cubic"})),
        mapping_(n.opset < 11
                     ? "asymmetric"
                     : n.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                 "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(n.opset < 11 ? ""
                               : n.choice("nearest_mode",
                                          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubicCoefficient_(n.number("cubic_coeff_a", -0.75)),
        outsideValue_(n.number("extrapolation_value", 0)),
        excludesOutside_(n.flag("exclude_outside")),
        antialiases_(n.flag("antialias")) {}

  Tensor resize(const Tensor& x, const ResizedAxis& to) const {
    const Size& size = x.extent(to.axis);
    const bool crops = mapping_ == "tf_crop_and_resize";
    if (to.length == size && to.scale.value_or(1) == 1 && !crops) return x;
    n_.b.requireShape({to.length});
    n_.b.require(maximum(size - 1, -to.length), "an empty axis cannot be resized");
    const Tensor place = sourcePlaces(size, to);
    const Tensor y = mode_ == "nearest" ? gather(x, nearest(place, to), to.axis) : interpolate(x, place, to);
    if (!crops) return y;
    const Tensor isOutside = (place < 0) | (place > size - 1);
    return where(isOutside.alignedWith(y, to.axis), n_(Array::ofFloat(outsideValue_)).as(y.dtype()), y);
  }

 private:
  static Tensor gather(const Tensor& x, const Tensor& place, int axis) {
    const Size last = x.extent(axis) - 1;
    return x.at(clamp(place.as(DType::I64), 0, last).withBounds(numpy::Bounds{0, last}), axis);
  }

  bool breaksTies() const { return mode_ == "nearest" && rounding_.starts_with("round"); }

  /// They are f32, as in the runtimes that models are made for, since rounding decides which element a floor
  /// picks. A tie between whole sizes is exact, and f64 is precise enough to find it.
  Tensor sourcePlaces(const Size& size, const ResizedAxis& to) const {
    const DType dtype = breaksTies() && !to.scale ? DType::F64 : DType::F32;
    const auto real = [&](const Term& number) { return n_(number.array).as(dtype); };
    const Tensor place = real(numpy::positions(n_.b, {to.length}, 0));
    const Tensor scale = to.scale ? real(*to.scale) : real(to.length) / real(size);
    if (mapping_ == "asymmetric") return place / scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (place + 0.5) / scale;
    if (mapping_ == "align_corners" || mapping_ == "tf_crop_and_resize") {
      requireWholeLength(size, to);
      const Tensor last = real(size - 1), intervals = real(maximum(to.length - 1, 1));
      if (mapping_ == "align_corners") return place * last / intervals;
      if (to.scale) throw n_.b.error("Kiln has `tf_crop_and_resize` only with sizes");
      const Tensor region = real(n_[1]).reshaped({2, -1}).at(to.place, 1), start = region.at(0),
                   end = region.at(1);
      return where(real(to.length) > 1, start * last + place * (end - start) * last / intervals,
                   0.5 * (start + end) * last);
    }
    const Tensor centre = (place + 0.5) / scale - 0.5;
    if (mapping_ == "half_pixel_symmetric" && to.scale)
      return real(size) / 2 * (1 - real(to.length) / (scale * real(size))) + centre;
    return mapping_ == "pytorch_half_pixel" ? where(real(to.length) > 1, centre, 0) : centre;
  }

  /// ONNX's reference and ONNX Runtime disagree about the rest.
  void requireWholeLength(const Size& size, const ResizedAxis& to) const {
    if (!to.scale) return;
    const Ratio ratio = ratioOf(*to.scale).value();
    n_.b.requireEqual(to.length * ratio.denominator, size * ratio.numerator,
                      "with `" + mapping_ + "`, the scale must give a whole size, but does not for {}",
                      {size});
  }

  Tensor nearest(const Tensor& place, const ResizedAxis& to) const {
    if (!breaksTies())
      return map(rounding_ == "ceil" || (rounding_.empty() && to.scale < 1) ? Op::Ceil : Op::Floor, place);
    // A tie that was missed by rounding is still one. The margin for f32 is ONNX Runtime's.
    const double margin = place.dtype() == DType::F32 ? 1e-6 : 1e-8;
    const Tensor below = map(Op::Floor, place);
    return where(place - below > (rounding_ == "round_prefer_floor" ? 0.5 + margin : 0.5 - margin), below + 1,
                 below);
  }

  /// With `antialias`, shrinking an axis widens the filter by as much.
  double filterWidening(const Size& size, const ResizedAxis& to) const {
    constexpr double kMaxWidening = 64;
    if (!antialiases_) return 1;
    const auto constant = [&](const Size& x) {
      return static_cast<double>(std::max<int64_t>(n_.toInteger(x, "a size for `antialias`"), 1));
    };
    const double widening = to.scale ? 1.0 / *to.scale : constant(size) / constant(to.length);
    if (widening > kMaxWidening)
      throw n_.b.error("with `antialias`, Kiln shrinks an axis at most {} times", kMaxWidening);
    return std::max(widening, 1.0);
  }

  Tensor interpolate(const Tensor& x, const Tensor& place, const ResizedAxis& to) const {
    if (!isFloat(x.dtype())) throw n_.b.error("Kiln interpolates only floats, but this is {}", x.str());
    const Size& size = x.extent(to.axis);
    const double widening = filterWidening(size, to);
    const int radius = mode_ == "linear" ? 1 : 2, reach = static_cast<int>(std::ceil(radius * widening));
    std::optional<Tensor> sum, weights;
    for (int offset = 1 - reach; offset <= reach; ++offset) {
      const Tensor neighbour = map(Op::Floor, place) + offset, distance = map(Op::Abs, place - neighbour);
      Tensor weight = weightAt(widening == 1 ? distance : map(Op::Minimum, distance / widening, radius));
      if (excludesOutside_) weight = where((neighbour >= 0) & (neighbour < size), weight, 0);
      const Tensor values = gather(x, neighbour, to.axis);
      weight = weight.as(x.dtype()).alignedWith(values, to.axis);
      sum = sum ? *sum + values * weight : values * weight;
      weights = weights ? *weights + weight : weight;
    }
    return excludesOutside_ || widening != 1 ? *sum / *weights : *sum;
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
  double outsideValue_;
  bool excludesOutside_;
  bool antialiases_;
};

/// Gives all the axes one scale: the least or the greatest of those that their lengths ask for.
void keepAspectRatio(Call& n, std::vector<ResizedAxis>& resized, bool takesLeast) {
  const auto constant = [&](const Size& x) {
    return static_cast<float>(n.toInteger(x, "a size for `keep_aspect_ratio_policy`"));
  };
  std::vector<float> scales;
  for (const ResizedAxis& to : resized) {
    scales.push_back(constant(to.length) / constant(n[0].extent(to.axis)));
    if (!ratioOf(scales.back()))
      throw n.b.error("an aspect ratio cannot be kept with a scale of {}", scales.back());
  }
  for (ResizedAxis& to : resized) {
    to.scale = takesLeast ? std::ranges::min(scales) : std::ranges::max(scales);
    to.length = std::llround(*to.scale * constant(n[0].extent(to.axis)));
  }
}

std::vector<ResizedAxis> resizedAxes(Call& n) {
  const Tensor x = n[0];
  const Axes axes = n.axes("axes", n.inputCount(), x.rank()).value_or(ir::axisRange(0, x.rank()));
  // In later opsets, the region of interest comes first.
  const int scalesPlace = n.has(1) && n.opset < 11 ? 1 : 2;
  const Numbers scales = n.has(scalesPlace) ? n.numbersAt(scalesPlace) : n.numbers("scales");
  const Shape lengths = n.has(3) ? n.sizesAt(3) : Shape();
  if (scales.size() + lengths.size() != axes.size() || (!scales.empty() && !lengths.empty()))
    throw n.b.error("each of the {} axes needs either a scale or a size", axes.size());
  std::vector<ResizedAxis> resized;
  for (int i = 0; i < std::ssize(lengths); ++i) resized.push_back({axes[i], lengths[i], std::nullopt, i});
  if (const std::string policy =
          n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
      policy != "stretch")
    keepAspectRatio(n, resized, policy == "not_larger");
  for (int i = 0; i < std::ssize(scales); ++i) {
    const Size& size = x.extent(axes[i]);
    const auto scale = static_cast<float>(scales[i]);
    const std::optional<Size> length = scaledSize(size, scale);
    if (!length) {
      Diagnostic error = n.b.error("a size of {} cannot be scaled by {}", size.str(), scale);
      throw ratioOf(scale) ? error.note({}, "`--dim NAME=N` fixes a dim") : error;
    }
    resized.push_back({axes[i], *length, scale, i});
  }
  return resized;
}

Results resizeOp(Call& n) {
  const Resizer resizer(n);
  Tensor x = n[0];
  for (const ResizedAxis& axis : resizedAxes(n)) x = resizer.resize(x, axis);
  return x;
}

}  // namespace

Operators resizeOperators() { return {{"Resize", resizeOp, {1, 2, 3}}, {"Upsample", resizeOp, {1}}}; }

}  // namespace kiln::onnx
