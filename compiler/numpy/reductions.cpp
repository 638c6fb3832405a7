#include "compiler/numpy/reductions.h"

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/indexing.h"
#include "compiler/numpy/integers.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {
namespace {

using ir::Combiner;

Array reduce(Builder& b, const Array& x, Combiner combiner, const Axes& axes) {
  return axes.empty() ? x : Array(b.reduce(x.value(), combiner, axes), x.weak());
}

/// Sums and products of small integers are i64.
Array widened(Builder& b, const Array& x) { return isWider(DType::I64, x.dtype()) ? cast(b, x, kIndex) : x; }

/// A factorial soon leaves i64, and weak integers stand for Python's, which never wrap.
template <class Multiply>
Array checkedProduct(Builder& b, const Array& x, Multiply multiplyAll) {
  Array product = multiplyAll(widened(b, x));
  if (x.kind() == kWeakInteger)
    checkUnwrapped(b, product, multiplyAll(asFloat(b, x)),
                   "this product does not fit i64: cast its factors with `f64(x)`");
  return product;
}

Size countOf(const Array& x, const Axes& axes) { return elementCount(sizesAt(x.shape(), axes)); }

Array extreme(Builder& b, const Array& x, Combiner combiner, const Axes& axes) {
  for (const int axis : axes)
    b.require(x.shape()[axis] - 1, fmt::format("axis {} of {} is empty, so it has no {} element", axis,
                                               x.str(), combiner == Combiner::Max ? "largest" : "smallest"));
  return reduce(b, x, combiner, axes);
}

Array placeOfExtreme(Builder& b, const Array& x, Combiner combiner, const Axes& axes) {
  if (axes.empty()) return broadcastTo(b, Array::ofSize(0, kIndex), x.shape());
  const Size count = countOf(x, axes);
  Array isExtreme = equal(b, x, keepDims(b, extreme(b, x, combiner, axes), axes));
  if (isFloat(x.dtype())) isExtreme = either(b, isExtreme, isNan(b, x));
  const Array places(b.broadcast(b.reshape(b.iota({count}, 0), sizesAt(x.shape(), axes)), x.shape(), axes));
  return reduce(b, where(b, isExtreme, places, Array::ofSize(count)), Combiner::Min, axes)
      .withBounds(Bounds{0, count - 1});
}

/// A square root whose derivatives are 0 at 0, as PyTorch has it for deviations.
Array rootOfSquares(Builder& b, const Array& squares) {
  const Array isZero = equal(b, squares, Array::ofSize(0));
  return where(b, isZero, Array::ofSize(0), apply(b, Op::Sqrt, where(b, isZero, Array::ofSize(1), squares)));
}

Array composite(Builder& b, Op op, const Array& x, const Axes& axes) {
  const Array real = asFloat(b, x);
  return Array(b.add(op, {b.emit(real)}, axes), real.weak());
}

}  // namespace

Array sum(Builder& b, const Array& x, const Axes& axes) {
  return reduce(b, widened(b, x), Combiner::Sum, axes);
}

Array prod(Builder& b, const Array& x, const Axes& axes) {
  return checkedProduct(b, x,
                        [&](const Array& factors) { return reduce(b, factors, Combiner::Product, axes); });
}

Array mean(Builder& b, const Array& x, const Axes& axes) {
  return divide(b, sum(b, asFloat(b, x), axes), Array::ofSize(countOf(x, axes)));
}

Array max(Builder& b, const Array& x, const Axes& axes) { return extreme(b, x, Combiner::Max, axes); }
Array min(Builder& b, const Array& x, const Axes& axes) { return extreme(b, x, Combiner::Min, axes); }
Array all(Builder& b, const Array& x, const Axes& axes) {
  return reduce(b, cast(b, x, kBool), Combiner::Min, axes);
}
Array any(Builder& b, const Array& x, const Axes& axes) {
  return reduce(b, cast(b, x, kBool), Combiner::Max, axes);
}
Array argmax(Builder& b, const Array& x, const Axes& axes) {
  return placeOfExtreme(b, x, Combiner::Max, axes);
}
Array argmin(Builder& b, const Array& x, const Axes& axes) {
  return placeOfExtreme(b, x, Combiner::Min, axes);
}

Array logSumExp(Builder& b, const Array& x, const Axes& axes) {
  return axes.empty() ? asFloat(b, x) : composite(b, Op::LogSumExp, x, axes);
}

Array norm(Builder& b, const Array& x, const Axes& axes) {
  return axes.empty() ? apply(b, Op::Abs, asFloat(b, x)) : composite(b, Op::Norm, x, axes);
}

Array variance(Builder& b, const Array& x, const Axes& axes, const Array& ddof) {
  const Array centred = subtract(b, x, keepDims(b, mean(b, x, axes), axes));
  const Array freedom = subtract(b, Array::ofSize(countOf(x, axes)), ddof);
  return divide(b, sum(b, square(b, centred), axes), apply(b, Op::Maximum, freedom, Array::ofSize(0)));
}

Array standardDeviation(Builder& b, const Array& x, const Axes& axes, const Array& ddof) {
  return rootOfSquares(b, variance(b, x, axes, ddof));
}

void assertAll(Builder& b, const Array& condition, const std::string& message, std::string_view suffix,
               const Arrays& details) {
  b.assertThat(all(b, condition, ir::axisRange(0, condition.rank())), message, suffix, details);
}

Array keepDims(Builder& b, const Array& reduced, const Axes& axes) {
  Shape shape = reduced.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reduced.rearranged(b.reshape(b.emit(reduced), std::move(shape)));
}

Array cumulative(Builder& b, const Array& x, Combiner combiner, int axis) {
  const auto accumulate = [&](const Array& terms) {
    return Array(b.add(Op::Cumulative, {terms.value()}, ir::Accumulation{combiner, axis}), terms.weak());
  };
  return combiner == Combiner::Product ? checkedProduct(b, x, accumulate) : accumulate(widened(b, x));
}

Array softmax(Builder& b, const Array& x, const Axes& axes) { return composite(b, Op::Softmax, x, axes); }
Array logSoftmax(Builder& b, const Array& x, const Axes& axes) {
  return composite(b, Op::LogSoftmax, x, axes);
}

Array argsort(Builder& b, const Array& x, int axis) {
  const int last = x.rank() - 1;
  const Array keys = x.dtype() == DType::Bool ? cast(b, x, {DType::U8}) : x;
  ir::Value* order = b.add(Op::Argsort, {b.moveAxis(keys.value(), axis, last)});
  return Array(b.moveAxis(order, last, axis)).withBounds(Bounds{0, x.shape()[axis] - 1});
}

Array sort(Builder& b, const Array& x, int axis) { return takeAlongAxis(b, x, argsort(b, x, axis), axis); }

}  // namespace kiln::numpy
