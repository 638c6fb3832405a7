#include "compiler/numpy/reductions.h"

#include <algorithm>
#include <cmath>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

using Reducer = Array (*)(numpy::Builder&, const Array&, const Axes&);

Array sumOfMagnitudes(numpy::Builder& b, const Array& x, const Axes& axes) {
  return sum(b, apply(b, Op::Abs, x), axes);
}
Array sumOfSquares(numpy::Builder& b, const Array& x, const Axes& axes) { return sum(b, square(b, x), axes); }
Array logOfSum(numpy::Builder& b, const Array& x, const Axes& axes) {
  return apply(b, Op::Log, sum(b, x, axes));
}

/// That of integers is truncated, and does not pass through floats, which would round large ones.
Array meanInOwnType(numpy::Builder& b, const Array& x, const Axes& axes) {
  if (isFloat(x.dtype())) return mean(b, x, axes);
  return truncatedQuotient({b, sum(b, x, axes)}, maximum(elementCount(sizesAt(x.shape(), axes)), 1));
}

/// Unlike NumPy's, it allows an empty axis.
template <ir::Combiner combiner>
Array extremeOrIdentity(numpy::Builder& b, const Array& x, const Axes& axes) {
  return axes.empty() ? x : Array(b.reduce(x.value(), combiner, axes));
}

template <Reducer reducer>
Results reduceOp(Call& n) {
  const Tensor x = n[0];
  Axes axes = n.axes("axes", 1, x.rank()).value_or(Axes());
  if (!n.flag("noop_with_empty_axes") && axes.empty()) axes = ir::axisRange(0, x.rank());
  std::ranges::sort(axes);
  const Tensor reduced = n(reducer(n.b, x, axes)).as(x.dtype());
  return n.flag("keepdims", true) ? n(keepDims(n.b, reduced, axes)) : reduced;
}

template <Reducer placeOf>
Results placeOp(Call& n) {
  const Tensor x = n[0];
  const int axis = n.axis(0, x.rank());
  const Tensor place = n.flag("select_last_index")
                           ? x.extent(axis) - 1 - n(placeOf(n.b, flip(n.b, x, {axis}), {axis}))
                           : n(placeOf(n.b, x, {axis}));
  return n.flag("keepdims", true) ? place.withNewAxis(axis) : place;
}

/// Before opset 13, these operators work on all the axes from `axis` on, as if they were one.
template <Reducer normalize>
Results softmaxOp(Call& n) {
  const Tensor x = n[0];
  const int axis = n.axis(n.opset < 13 ? 1 : -1, x.rank());
  if (n.opset >= 13 || axis == x.rank() - 1) return normalize(n.b, x, {axis});
  return n(normalize(n.b, flattened(x, axis), {1})).reshaped(x.shape());
}

Array hardmax(numpy::Builder& b, const Array& x, const Axes& axes) {
  return equal(Tensor(b, x).positions(axes.front()), keepDims(b, argmax(b, x, axes), axes)).as(x.dtype());
}

template <ir::Combiner combiner>
Results cumulativeOp(Call& n) {
  const int axis = normalizeAxis(n.b, n.integerAt(1), n[0].rank());
  const bool isReversed = n.flag("reverse");
  const Tensor x = isReversed ? n(flip(n.b, n[0], {axis})) : n[0];
  Tensor running = n(cumulative(n.b, x, combiner, axis)).as(x.dtype());
  if (n.flag("exclusive")) {
    Paddings shift(x.rank());
    shift[axis].before = 1;
    running = padOrCrop(running, shift, combiner == ir::Combiner::Sum ? 0 : 1).part(axis, 0, x.extent(axis));
  }
  return isReversed ? flip(n.b, running, {axis}) : running;
}

Results logCumSumExpOp(Call& n) {
  const int axis = n.axis(0, n[0].rank());
  const Tensor x = n[0].withAxisMoved(axis, 0);
  const Array none =
      full(n.b, {x.shape().begin() + 1, x.shape().end()}, n(Array::ofFloat(-HUGE_VAL)).as(x.dtype()));
  const auto step = [&](const Array&, const Arrays& totals, const Arrays& elements) {
    const Array total = logAddExp(n.b, totals[0], elements[0]);
    return numpy::Scanned{{total}, {total}};
  };
  return n(scan(n.b, x.extent(0), {none}, {x}, step).outputs[0]).withAxisMoved(0, axis);
}

Results topKOp(Call& n) {
  n.ignore({"sorted"});
  const Tensor x = n[0];
  const int axis = n.axis(-1, x.rank());
  const Tensor keys = !n.flag("largest", true) ? x : isFloat(x.dtype()) ? -x : n(invert(n.b, x));
  const Tensor places = n(argsort(n.b, keys, axis)).part(axis, 0, n.has("k") ? n.integer("k") : n.sizeAt(1));
  return {takeAlongAxis(n.b, x, places, axis), places};
}

}  // namespace

Operators reductionOperators() {
  using ir::Combiner;
  return {
      {"ArgMax", placeOp<numpy::argmax>},
      {"ArgMin", placeOp<numpy::argmin>},
      {"CumProd", cumulativeOp<Combiner::Product>, {1}},
      {"CumSum", cumulativeOp<Combiner::Sum>, {1}},
      {"Hardmax", softmaxOp<hardmax>},
      {"LogCumSumExp", logCumSumExpOp},
      {"LogSoftmax", softmaxOp<numpy::logSoftmax>},
      {"ReduceL1", reduceOp<sumOfMagnitudes>, {1}},
      {"ReduceL2", reduceOp<numpy::norm>, {1}},
      {"ReduceLogSum", reduceOp<logOfSum>, {1}},
      {"ReduceLogSumExp", reduceOp<numpy::logSumExp>, {1}},
      {"ReduceMax", reduceOp<extremeOrIdentity<Combiner::Max>>, {1}},
      {"ReduceMean", reduceOp<meanInOwnType>, {1}},
      {"ReduceMin", reduceOp<extremeOrIdentity<Combiner::Min>>, {1}},
      {"ReduceProd", reduceOp<numpy::prod>, {1}},
      {"ReduceSum", reduceOp<numpy::sum>, {1}},
      {"ReduceSumSquare", reduceOp<sumOfSquares>, {1}},
      {"Softmax", softmaxOp<numpy::softmax>},
      {"TopK", topKOp, {1}},
  };
}

}  // namespace kiln::onnx
