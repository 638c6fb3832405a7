#include "compiler/numpy/searching.h"

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {
namespace {

/// No size has more.
constexpr int64_t kMostHalvings = 63;

/// Unlike indexing, it checks nothing, and reads zero outside the vector.
Array lookUp(Builder& b, const Array& vector, const Array& places) {
  return Array(b.add(Op::Gather, {vector.value(), b.emit(places)}), vector.weak());
}

void requireVector(const Builder& b, std::string_view name, const Array& x) {
  if (x.rank() != 1) throw b.error("`{}` must be a vector, but is {}", name, x.str());
}

/// Whether `x` goes after an element of the sorted vector.
Array goesAfter(Builder& b, const Array& x, const Array& element, Side side) {
  const Array isPast = side == Side::Left ? less(b, element, x) : lessEqual(b, element, x);
  if (!isFloat(x.dtype())) return isPast;
  const Array isLast = side == Side::Left ? both(b, isNan(b, x), equal(b, element, element)) : isNan(b, x);
  return either(b, isPast, isLast);
}

}  // namespace

Array argTopK(Builder& b, const Array& x, const Size& k) {
  if (x.rank() == 0) throw b.error("`top_k` needs an axis to choose along, but got {}", x.str());
  const Size& n = x.shape().back();
  b.require(k, "`k` cannot be negative, but is {}", {k});
  b.require(n - k, "cannot take the top {} of {} elements", {k, n});
  const Array keys = x.dtype() == DType::Bool ? cast(b, x, {DType::U8}) : x;
  return Array(b.add(Op::ArgTopK, {keys.value()}, ir::Selection{k})).withBounds(Bounds{0, n - 1});
}

Array searchSorted(Builder& b, const Array& sorted, const Array& x, Side side) {
  requireVector(b, "sorted", sorted);
  // The answer is one of `choices` places from `first` on. How those are halved does not depend on the data,
  // so all elements take each step together.
  const auto halve = [&](const Array& first, const Array& choices) {
    const Array half = apply(b, Op::FloorDiv, choices, Array::ofSize(2)), middle = add(b, first, half);
    const Array before = lookUp(b, sorted, subtract(b, middle, Array::ofSize(1)));
    return Arrays{where(b, goesAfter(b, x, before, side), middle, first), subtract(b, choices, half)};
  };
  const Size& n = sorted.shape()[0];
  Arrays range = {zeros(b, x.shape(), kIndex), Array::ofSize(n + 1)};
  if (n.isConstant()) {
    do range = halve(range[0], range[1]);
    while (*range[1].size() != 1);
  } else {
    range = scan(b, kMostHalvings, range, {}, [&](const Array&, const Arrays& current, const Arrays&) {
              const Arrays next = halve(current[0], current[1]);
              return Scanned{next, {}, less(b, Array::ofSize(1), next[1])};
            }).carries;
  }
  return range[0].withBounds(Bounds{0, n});
}

Array interpolate(Builder& b, const Array& x, const Array& knots, const Array& values,
                  const std::optional<Array>& left, const std::optional<Array>& right) {
  requireVector(b, "xp", knots);
  requireVector(b, "fp", values);
  const std::optional<Shape> shape = commonShape(b, knots.shape(), values.shape());
  if (!shape)
    throw b.error("`xp` and `fp` must have one length: {}",
                  describeMismatch(knots.shape()[0], values.shape()[0]));
  const Size& n = shape->front();
  b.require(n - 1, "`interp` needs at least one knot");
  const Kind kind = floatKind(commonKind(b, {x, knots, values}));
  const Array at = cast(b, x, kind), xp = fit(b, cast(b, knots, kind), *shape),
              fp = fit(b, cast(b, values, kind), *shape);
  const Array zero = Array::ofSize(0), one = Array::ofSize(1), last = Array::ofSize(n - 1);

  // The line starts from the last knot that x has reached, and has the slope of the segment after that; or at
  // the end, of the one before.
  const Array reached = searchSorted(b, xp, at, Side::Right);
  const Array start = apply(b, Op::Maximum, subtract(b, reached, one), zero);
  const Array high = apply(b, Op::Minimum, add(b, start, one), last);
  const Array low = apply(b, Op::Maximum, subtract(b, high, one), zero);
  const Array run = subtract(b, lookUp(b, xp, high), lookUp(b, xp, low));
  const Array rise = subtract(b, lookUp(b, fp, high), lookUp(b, fp, low));
  const Array slope = where(b, equal(b, run, zero), zero, divide(b, rise, run));
  const auto lineFrom = [&](const Array& knot) {
    return add(b, lookUp(b, fp, knot), multiply(b, slope, subtract(b, at, lookUp(b, xp, knot))));
  };

  // Where an infinity has made that NaN, NumPy takes a knot's own value, or the line from the other end.
  const Array isLevel = both(b, equal(b, lookUp(b, fp, low), lookUp(b, fp, high)), equal(b, at, at));
  const Array keepsValue = either(b, equal(b, at, lookUp(b, xp, start)), isLevel);
  const Array line = lineFrom(start);
  const Array inside =
      where(b, isNan(b, line), where(b, keepsValue, lookUp(b, fp, start), lineFrom(high)), line);

  const auto beyond = [&](const std::optional<Array>& given) {
    return given ? broadcastTo(b, cast(b, *given, kind), x.shape()) : lookUp(b, fp, start);
  };
  const Array above = where(b, less(b, lookUp(b, xp, last), at), beyond(right), inside);
  return where(b, equal(b, reached, zero), beyond(left), above);
}

}  // namespace kiln::numpy
