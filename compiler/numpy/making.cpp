#include "compiler/numpy/making.h"

#include <cmath>

#include "compiler/ir/module.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {

Size Range::length(Builder& b) const {
  const int direction = negativeForLargeDims(step) ? -1 : 1;
  b.require(step * direction - 1, "a range cannot have the step {}", {step});
  return b.atLeastZero(ceilDiv((stop - start) * direction, step * direction));
}

Array Range::at(Builder& b, const Array& positions) const {
  Array values = step == 1 ? positions : multiply(b, positions, Array::ofSize(step));
  if (start != 0) values = add(b, values, Array::ofSize(start));
  return values.withBounds(negativeForLargeDims(step) ? Bounds{stop + 1, start} : Bounds{start, stop - 1});
}

Array countSteps(Builder& b, const Array& start, const Array& stop, const Array& step) {
  const Array zero = Array::ofSize(0);
  b.assertThat(apply(b, Op::NotEqual, step, zero), "a range cannot have the step 0");
  // Division rounds down, so that of the negated distance rounds the count up.
  const Array count = step == Array::ofSize(1)
                          ? subtract(b, stop, start)
                          : apply(b, Op::Neg, apply(b, Op::FloorDiv, subtract(b, start, stop), step));
  return cast(b, clip(b, count, zero, Array::ofSize(Size::symbol(ir::kUnboundedSymbol))), kIndex);
}

Size mostSteps(const Array& start, const Array& stop, const Array& step) {
  const std::optional<Bounds> from = start.bounds(), to = stop.bounds();
  if (!from || !to || !step.size() || !step.size()->isConstant()) return Size::symbol(ir::kUnboundedSymbol);
  const int64_t stride = step.size()->constantTerm();
  return maximum(ceilDiv(stride > 0 ? to->high - from->low : from->high - to->low, std::abs(stride)), 0);
}

Array positions(Builder& b, const Shape& shape, int axis) {
  return Array(b.iota(shape, axis), true).withBounds(Bounds{0, shape[axis] - 1});
}

Array full(Builder& b, const Shape& shape, const Array& value) {
  b.requireShape(shape);
  return broadcastTo(b, value, shape);
}

Array zeros(Builder& b, const Shape& shape, Kind kind) {
  return full(b, shape, cast(b, Array::ofSize(0), kind));
}

Array eye(Builder& b, const Size& n, Kind kind, const Array& k) {
  if (!isInteger(k.dtype()) || k.rank() > 0) throw b.error("`k` is an integer scalar, not {}", k.str());
  b.requireShape({n});
  const Array row = positions(b, {n, n}, 0);
  const Array column = k == Array::ofSize(0) ? row : add(b, row, cast(b, k, kIndex));
  return cast(b, equal(b, column, positions(b, {n, n}, 1)), kind);
}

Array arange(Builder& b, const Range& range) { return range.at(b, positions(b, {range.length(b)}, 0)); }

Array arange(Builder& b, double start, double stop, double step) {
  const double length = std::ceil((stop - start) / step);
  if (!(std::abs(length) < 0x1p62))
    throw b.error("a range from {} to {} by {} has no length", start, stop, step);
  const Array counts = arange(b, Range{0, static_cast<int64_t>(length)});
  return add(b, multiply(b, counts, Array::ofFloat(step)), Array::ofFloat(start));
}

Array linspace(Builder& b, const Array& first, const Array& last, const Size& n) {
  if (first.rank() > 0 || last.rank() > 0)
    throw b.error("the ends of `linspace` are scalars, not {} and {}", first.str(), last.str());
  b.requireShape({n});
  const Array index = positions(b, {n}, 0), intervals = Array::ofSize(maximum(n - 1, 1));
  const Array step = divide(b, subtract(b, asFloat(b, last), asFloat(b, first)), intervals);
  return where(b, equal(b, index, intervals), last, add(b, multiply(b, index, step), first));
}

Array oneHot(Builder& b, const Array& indices, const Size& n, Kind kind) {
  if (!isInteger(indices.dtype())) throw b.error("`one_hot` takes integers, not {}", indices.str());
  b.requireShape({n});
  Shape column = indices.shape();
  column.emplace_back(1);
  const Array wanted(b.reshape(b.emit(cast(b, indices, kIndex)), column));
  return cast(b, equal(b, wanted, positions(b, {n}, 0)), kind);
}

}  // namespace kiln::numpy
