#include <algorithm>

#include "compiler/numpy/sizes.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_formulas.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

/// Exporters write "to the end" as the largest 32-bit or 64-bit integer.
constexpr int64_t kFar = INT32_MAX;

/// Slices one axis, whose size may be known only at each call.
class AxisSlicer {
 public:
  AxisSlicer(Call& n, Size size)
      : b_(n.b), size_(std::move(size)), isExact_(n.translation.smallDims() == SmallDims::Exact) {}

  numpy::Stride slice(const Size& start, const Size& end, int64_t step) const {
    if (step == 0) throw b_.error("a Slice cannot have the step 0");
    const Size first = placeOf(start), beyond = placeOf(end);
    // The elements come from [low, high), which may reach past either end of the axis.
    const Size low = step > 0 ? first : beyond + 1, high = step > 0 ? beyond : b_.atLeastZero(first) + 1;
    Size span = b_.atLeastZero(lesser(lesser(size_ - low, size_), lesser(high - low, high)));
    if (!isExact_ && !span.isConstant() && span == minimum(size_, 1)) {
      b_.require(size_ - 1, "this Slice needs an axis that is not empty");
      span = 1;
    }
    if (span == 0) return {0, 1, 0};
    const Size place = step > 0 ? lesser(b_.atLeastZero(low), size_) : lesser(high, size_) - 1;
    if (spansAxis(step)) return {place, 1, lesser(span, 1)};
    const Size length = ceilDiv(span, std::abs(step));
    return {place, length == 1 ? 1 : step, length};
  }

 private:
  Size lesser(const Size& x, const Size& y) const {
    if (b_.knownNonNegative(y - x)) return x;
    return b_.knownNonNegative(x - y) ? y : minimum(x, y);
  }

  /// Whether a bound or step is longer than the axis. Such a number stays out of formulas, where it would
  /// overflow.
  bool spansAxis(int64_t distance) const {
    if (const std::optional<int64_t> size = size_.asConstant()) return distance > *size || distance < -*size;
    if (distance < kFar && distance > -kFar) return false;
    if (distance < INT64_MAX / 2 && distance > INT64_MIN / 2)
      b_.require(std::abs(distance) - size_, "an axis of size {} is too long for this Slice", {size_});
    return true;
  }

  /// Where a bound points, counted from the start. It may be outside the axis.
  Size placeOf(const Size& bound) const {
    if (const std::optional<int64_t> number = bound.asConstant()) {
      if (spansAxis(*number)) return *number > 0 ? size_ : -1;
      return *number < 0 ? size_ + bound : bound;
    }
    // For small dims, a bound such as `N - 2` or `-N` counts from the other end than it does for large ones.
    const bool isFromEnd = numpy::negativeForLargeDims(bound);
    const Size usual = isFromEnd ? size_ + bound : bound, margin = isFromEnd ? -bound - 1 : bound;
    const bool changesOnlyIfEmpty = provablyAtMost(size_, margin + 1);
    if (b_.knownNonNegative(margin) || (isExact_ && changesOnlyIfEmpty)) return usual;
    const Size exact = usual + (isFromEnd ? -size_ : size_) * minimum(maximum(-margin, 0), 1);
    if (isExact_ && isShortFormula(exact)) return exact;
    b_.require(margin, "a Slice's bound of {} has the wrong sign", {bound});
    return usual;
  }

  numpy::Builder& b_;
  Size size_;
  bool isExact_;
};

Results sliceOp(Call& n) {
  const Tensor x = n[0];
  const Shape starts = n.sizes("starts", 1).value_or(Shape()), ends = n.sizes("ends", 2).value_or(Shape());
  const Axes axes =
      n.axes("axes", 3, x.rank()).value_or(ir::axisRange(0, std::min<int>(starts.size(), x.rank())));
  const Integers steps = n.has(4) ? n.integersAt(4) : Integers(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    throw n.b.error("a Slice needs as many starts, ends, axes and steps");

  ir::Window window = ir::Window::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    const numpy::Stride stride = AxisSlicer(n, x.extent(axes[i])).slice(starts[i], ends[i], steps[i]);
    window.starts[axes[i]] = stride.start;
    window.steps[axes[i]] = stride.step;
    window.shape[axes[i]] = stride.length;
  }
  return x.rearranged(n.b.slice(x.value(), window));
}

}  // namespace

Operators sliceOperators() { return {{"Slice", sliceOp, {1, 2, 3, 4}}}; }

}  // namespace kiln::onnx
