#include <algorithm>
#include <cmath>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/sampling.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_formulas.h"

namespace kiln::onnx {
namespace {

struct ResizedAxis {
  int axis;
  Size length;
  std::optional<float> scale;              // Where the model gives that, and not the length.
  int place;                               // Among the resized axes.
  std::optional<Tensor> sharedScale = {};  // Where the aspect ratio is kept.

  bool followsLength() const { return !scale && !sharedScale; }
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

  Tensor resize(const Tensor& x, const std::vector<ResizedAxis>& axes) const {
    const bool roundsResult = mode_ != "nearest" && !isFloat(x.dtype());
    Tensor y = roundsResult ? x.as(bytesOf(x.dtype()) == 1 ? DType::F32 : DType::F64) : x;
    for (const ResizedAxis& to : axes) y = resizeAxis(y, to);
    return roundsResult ? saturated(map(Op::Round, y), x.dtype()) : y;
  }

 private:
  Tensor resizeAxis(const Tensor& x, const ResizedAxis& to) const {
    const Size& size = x.extent(to.axis);
    const bool crops = mapping_ == "tf_crop_and_resize";
    if (to.length == size && to.scale.value_or(1) == 1 && !to.sharedScale && !crops) return x;
    n_.b.requireShape({to.length});
    n_.b.require(maximum(size - 1, -to.length), "an empty axis cannot be resized");
    const Tensor place = sourcePlaces(size, to);
    const Tensor y = mode_ == "nearest" ? gather(x, nearest(place, to), to.axis) : interpolate(x, place, to);
    if (!crops) return y;
    const Tensor isOutside = (place < 0) | (place > size - 1);
    return where(isOutside.alignedWith(y, to.axis), n_(Array::ofFloat(outsideValue_)).as(y.dtype()), y);
  }

  static Tensor gather(const Tensor& x, const Tensor& place, int axis) {
    const Size last = x.extent(axis) - 1;
    return x.at(clamp(place.as(DType::I64), 0, last).withBounds(numpy::Bounds{0, last}), axis);
  }

  bool breaksTies() const { return mode_ == "nearest" && rounding_.starts_with("round"); }

  Tensor scaleOf(const Size& size, const ResizedAxis& to, DType dtype) const {
    const auto real = [&](const Term& number) { return n_(number.array).as(dtype); };
    if (to.sharedScale) return real(*to.sharedScale);
    return to.scale ? real(*to.scale) : real(to.length) / real(size);
  }

  /// They are f32, as in the runtimes that models are made for, since rounding decides which element a floor
  /// picks. A tie between whole sizes is exact, and f64 is precise enough to find it.
  Tensor sourcePlaces(const Size& size, const ResizedAxis& to) const {
    const DType dtype = breaksTies() && to.followsLength() ? DType::F64 : DType::F32;
    const auto real = [&](const Term& number) { return n_(number.array).as(dtype); };
    const Tensor place = real(numpy::positions(n_.b, {to.length}, 0));
    const Tensor scale = scaleOf(size, to, dtype);
    if (mapping_ == "asymmetric") return place / scale;
    if (mapping_ == "tf_half_pixel_for_nn") return (place + 0.5) / scale;
    if (mapping_ == "align_corners" || mapping_ == "tf_crop_and_resize") {
      requireWholeLength(size, to);
      const Tensor last = real(size - 1), intervals = real(maximum(to.length - 1, 1));
      if (mapping_ == "align_corners") return place * last / intervals;
      const Tensor region = real(n_[1]).reshaped({2, -1}).at(to.place, 1), start = region.at(0),
                   end = region.at(1);
      return where(real(to.length) > 1, start * last + place * (end - start) * last / intervals,
                   0.5 * (start + end) * last);
    }
    const Tensor centre = (place + 0.5) / scale - 0.5;
    if (mapping_ == "half_pixel_symmetric" && !to.followsLength())
      return real(size) / 2 * (1 - real(to.length) / (scale * real(size))) + centre;
    return mapping_ == "pytorch_half_pixel" ? where(real(to.length) > 1, centre, 0) : centre;
  }

  /// ONNX's reference and ONNX Runtime disagree about the rest.
  void requireWholeLength(const Size& size, const ResizedAxis& to) const {
    if (to.sharedScale) {
      const Tensor length = n_(Array::ofSize(to.length)).as(DType::F32);
      n_.b.check(
          map(Op::Abs, *to.sharedScale * size - length) <= 1e-6 * length,
          "with `" + mapping_ + "`, keeping the aspect ratio must give a whole size, but does not for {}",
          {Array::ofSize(size)});
    }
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

  /// The sums of some weighted neighbours, and of their weights.
  struct Blend {
    Tensor sum;
    Tensor weight;
  };

  int radius() const { return mode_ == "linear" ? 1 : 2; }

  /// The neighbour at `offset` from the element before each place. A filter may be wider by `widening`.
  Blend neighbourAt(const Tensor& x, int axis, const Tensor& place, const Term& offset,
                    const std::optional<Tensor>& widening = {}) const {
    const Tensor neighbour = map(Op::Floor, place) + offset;
    Tensor distance = map(Op::Abs, place - neighbour);
    if (widening) distance = map(Op::Minimum, distance / *widening, radius());
    Tensor weight = mode_ == "linear" ? 1 - distance : cubicWeight(distance, cubicCoefficient_);
    if (excludesOutside_) weight = where((neighbour >= 0) & (neighbour < x.extent(axis)), weight, 0);
    const Tensor values = gather(x, neighbour, axis);
    weight = weight.as(x.dtype()).alignedWith(values, axis);
    return {values * weight, weight};
  }

  Tensor interpolate(const Tensor& x, const Tensor& place, const ResizedAxis& to) const {
    if (antialiases_ && to.scale.value_or(0) < 1) return antialiased(x, place, to);
    Blend all = neighbourAt(x, to.axis, place, 1 - radius());
    for (int offset = 2 - radius(); offset <= radius(); ++offset) {
      const Blend next = neighbourAt(x, to.axis, place, offset);
      all = {all.sum + next.sum, all.weight + next.weight};
    }
    return excludesOutside_ ? all.sum / all.weight : all.sum;
  }

  /// Shrinking an axis widens the filter by as much, so a loop goes over the neighbours.
  Tensor antialiased(const Tensor& x, const Tensor& place, const ResizedAxis& to) const {
    const Size& size = x.extent(to.axis);
    const Tensor widening = map(Op::Maximum, 1 / scaleOf(size, to, DType::F32), 1);
    // A shared scale gives the length once it is rounded, so it is at least (length - 1/2) / size.
    const Size halfSteps = maximum(2 * to.length - (to.sharedScale ? 1 : 0), 1);
    const Size reach = to.scale ? Size(static_cast<int64_t>(std::ceil(radius() / *to.scale)))
                                : maximum(ceilDiv(2 * radius() * size, halfSteps), radius());
    const auto step = [&](const Array& index, const Arrays& all, const Arrays&) {
      const Blend next =
          neighbourAt(x, to.axis, place, (n_(index) + (2 - reach)).as(place.dtype()), widening);
      return numpy::Scanned{{next.sum + all[0], next.weight + all[1]}};
    };
    const Blend first = neighbourAt(x, to.axis, place, 1 - reach, widening);
    const Arrays all = scan(n_.b, 2 * reach - 1, {first.sum, first.weight}, {}, step).carries;
    return n_(all[0]) / all[1];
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
  const std::vector<ResizedAxis> asked = resized;
  for (ResizedAxis& to : resized) {
    for (const ResizedAxis& other : asked) {
      const Size size = n[0].extent(other.axis);
      n.b.require(size - 1, "the aspect ratio of an empty image cannot be kept");
      const Tensor scale = n(Array::ofSize(other.length)).as(DType::F32) / size;
      const Size rounded = other.axis == to.axis
                               ? other.length
                               : floorDiv(2 * other.length * n[0].extent(to.axis) + size, 2 * size);
      to.length = takesLeast ? minimum(to.length, rounded) : maximum(to.length, rounded);
      to.sharedScale = map(takesLeast ? Op::Minimum : Op::Maximum, to.sharedScale.value_or(scale), scale);
    }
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
  return resizer.resize(n[0], resizedAxes(n));
}

}  // namespace

Operators resizeOperators() { return {{"Resize", resizeOp, {1, 2, 3}}, {"Upsample", resizeOp, {1}}}; }

}  // namespace kiln::onnx
