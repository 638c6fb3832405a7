#include <algorithm>

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/reductions.h"

namespace kiln::frontend {
namespace {

using ir::Op;

template <Array (*function)(np::Builder&, const Array&, int)>
Value alongAxis(Call call) {
  const Array x = call.array("x");
  return function(call.b, x, call.axis(x.rank()));
}

template <class Reduce>
Value reduceWith(Call call, Reduce reduce) {
  const Array x = call.array("x");
  const ir::Axes axes = call.axes(x.rank());
  const Array reduced = reduce(x, axes);
  return call.flag("keepdims") ? keepDims(call.b, reduced, axes) : reduced;
}

template <OverAxes function>
Value reduction(Call call) {
  return reduceWith(call, [&](const Array& x, const ir::Axes& axes) { return function(call.b, x, axes); });
}

/// A reduction that can also give a size, as `prod(x.shape)` should.
template <OverAxes function, Op op>
Value reductionOfSizes(Call call) {
  const Values* items = call.value("x").items();
  const auto isSize = [](const Value& item) {
    return item.array() && item.array()->size() && item.array()->weak();
  };
  if (!items || items->empty() || call.has("axis") || call.flag("keepdims") ||
      !std::all_of(items->begin(), items->end(), isSize))
    return reduction<function>(call);
  Array total = *items->front().array();
  for (size_t i = 1; i < items->size(); ++i) total = apply(call.b, op, total, *(*items)[i].array());
  return total;
}

template <OverAxes function, Op op>
Value extreme(Call call) {
  const Array *x = call.value("x").array(), *axis = call.value("axis").array();
  if (x && axis && (x->rank() == 0 || !call.b.sizeOf(*axis)))
    throw call.b.error("the second argument is an axis: to compare two values, write `{}(a, b)`",
                       infoOf(op).name);
  return reductionOfSizes<function, op>(call);
}

template <Array (*function)(np::Builder&, const Array&, const ir::Axes&, const Array&)>
Value spread(Call call) {
  const Array ddof = Array::ofFloat(call.number("ddof"));
  return reduceWith(call,
                    [&](const Array& x, const ir::Axes& axes) { return function(call.b, x, axes, ddof); });
}

template <ir::Combiner combiner>
Value running(Call call) {
  const Array x = call.array("x");
  return cumulative(call.b, x, combiner, call.axis(x.rank()));
}

}  // namespace

std::vector<Builtin> reducingBuiltins() {
  return {
      {"sum(x, axis=None, keepdims=false)", reductionOfSizes<np::sum, Op::Add>},
      {"prod(x, axis=None, keepdims=false)", reductionOfSizes<np::prod, Op::Mul>},
      {"max(x, axis=None, keepdims=false)", extreme<np::max, Op::Maximum>},
      {"min(x, axis=None, keepdims=false)", extreme<np::min, Op::Minimum>},
      {"mean(x, axis=None, keepdims=false)", reduction<np::mean>},
      {"all(x, axis=None, keepdims=false)", reduction<np::all>},
      {"any(x, axis=None, keepdims=false)", reduction<np::any>},
      {"argmax(x, axis=None, keepdims=false)", reduction<np::argmax>},
      {"argmin(x, axis=None, keepdims=false)", reduction<np::argmin>},
      {"logsumexp(x, axis=None, keepdims=false)", reduction<np::logSumExp>},
      {"norm(x, axis=None, keepdims=false)", reduction<np::norm>},
      {"var(x, axis=None, keepdims=false, ddof=0)", spread<np::variance>},
      {"std(x, axis=None, keepdims=false, ddof=0)", spread<np::standardDeviation>},
      {"cumsum(x, axis)", running<ir::Combiner::Sum>},
      {"cumprod(x, axis)", running<ir::Combiner::Product>},
      {"softmax(x, axis=-1)", alongAxes<np::softmax>},
      {"log_softmax(x, axis=-1)", alongAxes<np::logSoftmax>},
      {"sort(x, axis=-1)", alongAxis<np::sort>},
      {"argsort(x, axis=-1)", alongAxis<np::argsort>},
  };
}

}  // namespace kiln::frontend
