#include <algorithm>

#include "compiler/frontend/evaluator/builtin.h"
#include "compiler/frontend/evaluator/gradients.h"
#include "compiler/frontend/evaluator/making_builtins.h"
#include "compiler/frontend/evaluator/names.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/optimizers.h"
#include "compiler/frontend/evaluator/stored.h"
#include "compiler/numpy/einsum.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/linear_algebra.h"
#include "compiler/numpy/networks.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/random.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"

namespace kiln::frontend {
namespace {

namespace np = numpy;
using Call = const BuiltinCall&;
using ir::Op;

// The forms that several built-ins share.

template <Op op>
Value unary(Call call) {
  return apply(call.b, op, call.array("x"));
}

template <Array (*function)(np::Builder&, const Array&)>
Value unary(Call call) {
  return function(call.b, call.array("x"));
}

template <Array (*function)(np::Builder&, const Array&)>
Value ofMatrix(Call call) {
  return function(call.b, call.array("a"));
}

template <Op op>
Value binary(Call call) {
  return apply(call.b, op, call.array("x"), call.array("y"));
}

using OverAxes = Array (*)(np::Builder&, const Array&, const ir::Axes&);

template <OverAxes function>
Value alongAxes(Call call) {
  const Array x = call.array("x");
  return function(call.b, x, call.axes(x.rank()));
}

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

template <ir::Triangle kept>
Value triangle(Call call) {
  return np::triangle(call.b, call.array("x"), kept, call.array("k"));
}

template <Array (*function)(np::Builder&, const Array&, const std::vector<int64_t>&, const np::Sliding&)>
Value pool(Call call) {
  return function(call.b, call.array("x"), call.integers("size"),
                  {call.integers(call.has("stride") ? "stride" : "size"), call.integers("padding")});
}

// The rest.

Value transpose(Call call) {
  const Array x = call.array("x");
  return call.has("axes") ? np::transpose(call.b, x, normalizeAxes(call.b, call.integers("axes"), x.rank()))
                          : np::transpose(call.b, x);
}

Value swapAxes(Call call) {
  const Array x = call.array("x");
  return np::swapAxes(call.b, x, call.axis(x.rank(), "axis1"), call.axis(x.rank(), "axis2"));
}

Value expandDims(Call call) {
  const Array x = call.array("x");
  return keepDims(call.b, x, call.axes(x.rank() + call.integers("axis").size()));
}

Value concatenate(Call call) {
  const Arrays parts = call.arrays("list");
  if (parts.front().rank() == 0) throw call.b.error("scalars have no axis to concatenate along: use `stack`");
  return np::concatenate(call.b, parts, call.axis(parts.front().rank()));
}

Value stack(Call call) {
  const Arrays parts = call.arrays("list");
  return np::stack(call.b, parts, call.axis(parts.front().rank() + 1));
}

Value split(Call call) {
  const Array x = call.array("x");
  const int64_t count = call.integer("n");
  if (count < 1) throw call.b.error("`split` makes at least 1 part, not {}", count);
  checkListLength(call.b, count);
  const Arrays parts = np::split(call.b, x, count, call.axis(x.rank()));
  return makeList(call.b, {parts.begin(), parts.end()});
}

Value repeat(Call call) {
  const Array x = call.array("x");
  return np::repeat(call.b, x, call.size("n"), call.axis(x.rank()));
}

Value roll(Call call) {
  Array x = call.array("x");
  const std::vector<int64_t> axes = call.integers("axis");
  const Values shifts = itemsOrSelf(call.value("shift"));
  if (shifts.size() != 1 && shifts.size() != axes.size())
    throw call.b.error("`roll` has {} shifts for {} axes", shifts.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    x = np::roll(call.b, x, toTensor(call.b, shifts[i % shifts.size()], "a shift"),
                 normalizeAxis(call.b, axes[i], x.rank()));
  return x;
}

Value pad(Call call) {
  std::vector<np::Padding> widths;
  for (const Value& pair : itemsOrSelf(call.value("widths"))) {
    if (!pair.items() || pair.items()->size() != 2)
      throw mustBe(call.b, "each axis's padding", "`[before, after]`", pair);
    widths.push_back({toSize(call.b, pair.items()->front(), "a padding"),
                      toSize(call.b, pair.items()->back(), "a padding")});
  }
  return np::pad(call.b, call.array("x"), widths, call.array("value"));
}

Value takeAlongAxis(Call call) {
  const Array x = call.array("x");
  return np::takeAlongAxis(call.b, x, call.array("indices"), call.axis(x.rank()));
}

Value dynamicSlice(Call call) {
  const Array x = call.array("x");
  return np::dynamicSlice(call.b, x, call.array("start"), call.size("size"), call.axis(x.rank()));
}

Value trace(Call call) {
  const Array diagonal = np::diagonal(call.b, call.array("x"), 0);
  return sum(call.b, diagonal, {diagonal.rank() - 1});
}

Value einsum(Call call) {
  Arrays operands;
  for (const Argument& operand : call.rest())
    operands.push_back(toTensor(call.b, operand.value, "an operand of `einsum`"));
  return np::einsum(call.b, call.text("formula"), operands);
}

Value solveTriangular(Call call) {
  const ir::Triangle triangle = call.flag("lower") ? ir::Triangle::Lower : ir::Triangle::Upper;
  return np::solveTriangular(call.b, call.array("a"), call.array("b"), triangle);
}

Value conv(Call call) {
  const np::Sliding sliding{call.integers("stride"), call.integers("padding"), call.integers("dilation")};
  return np::conv(call.b, call.array("x"), call.array("w"), sliding, call.integer("groups"));
}

Value stopGradient(Call call) {
  if (!call.value("x").items()) return np::stopGradient(call.b, call.array("x"));
  Arrays tensors = tensorsOf(call.value("x"));
  for (Array& tensor : tensors) tensor = np::stopGradient(call.b, tensor);
  return withTensors(call.value("x"), tensors);
}

Value params(Call call) {
  Values owners, found;
  for (const Argument& owner : call.rest()) owners.push_back(owner.value);
  for (const int param : paramsOf(call.c, owners)) found.push_back(resolve(call.c, StoredName{param}));
  return makeList(call.b, std::move(found));
}

std::vector<Builtin> tabulatedBuiltins() {
#define KN_BUILTIN_OF(op, name, ...) {#name "(x)", unary<Op::op>},
  return {KN_FUNCTION_TABLE(KN_BUILTIN_OF)};
#undef KN_BUILTIN_OF
}

std::vector<Builtin> elementwiseBuiltins() {
  return {
      {"abs(x)", unary<Op::Abs>},
      {"sign(x)", unary<Op::Sign>},
      {"floor(x)", unary<Op::Floor>},
      {"ceil(x)", unary<Op::Ceil>},
      {"round(x)", unary<Op::Round>},
      {"sqrt(x)", unary<Op::Sqrt>},
      {"rsqrt(x)", unary<np::rsqrt>},
      {"square(x)", unary<np::square>},
      {"log2(x)", unary<np::log2>},
      {"log10(x)", unary<np::log10>},
      {"lgamma(x)", unary<Op::Lgamma>},
      {"digamma(x)", unary<np::digamma>},
      {"sigmoid(x)", unary<Op::Sigmoid>},
      {"softplus(x)", unary<Op::Softplus>},
      {"relu(x)", unary<np::relu>},
      {"gelu(x)", unary<np::gelu>},
      {"isnan(x)", unary<np::isNan>},
      {"isinf(x)", unary<np::isInf>},
      {"isfinite(x)", unary<np::isFinite>},
      {"maximum(x, y)", binary<Op::Maximum>},
      {"minimum(x, y)", binary<Op::Minimum>},
      {"arctan2(y, x)",
       [](Call call) -> Value { return apply(call.b, Op::Arctan2, call.array("y"), call.array("x")); }},
      {"logaddexp(x, y)",
       [](Call call) -> Value { return logAddExp(call.b, call.array("x"), call.array("y")); }},
      {"clip(x, min=None, max=None)",
       [](Call call) -> Value {
         return clip(call.b, call.array("x"), call.optionalArray("min"), call.optionalArray("max"));
       }},
      {"where(condition, x, y)",
       [](Call call) -> Value {
         return where(call.b, call.array("condition"), call.array("x"), call.array("y"));
       }},
  };
}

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

std::vector<Builtin> shapingBuiltins() {
  return {
      {"reshape(x, shape)",
       [](Call call) -> Value { return reshape(call.b, call.array("x"), call.shape("shape")); }},
      {"transpose(x, axes=None)", transpose},
      {"swapaxes(x, axis1, axis2)", swapAxes},
      {"expand_dims(x, axis)", expandDims},
      {"squeeze(x, axis)", alongAxes<np::squeeze>},
      {"broadcast_to(x, shape)",
       [](Call call) -> Value { return full(call.b, call.shape("shape"), call.array("x")); }},
      {"concatenate(list, axis=0)", concatenate},
      {"stack(list, axis=0)", stack},
      {"split(x, n, axis=0)", split},
      {"repeat(x, n, axis)", repeat},
      {"tile(x, reps)", [](Call call) -> Value { return tile(call.b, call.array("x"), call.shape("reps")); }},
      {"flip(x, axis)", alongAxes<np::flip>},
      {"roll(x, shift, axis)", roll},
      {"pad(x, widths, value=0)", pad},
      {"take_along_axis(x, indices, axis=-1)", takeAlongAxis},
      {"dynamic_slice(x, start, size, axis=0)", dynamicSlice},
      {"diag(x, k=0)", [](Call call) -> Value { return diag(call.b, call.array("x"), call.integer("k")); }},
      {"diagonal(x, offset=0)",
       [](Call call) -> Value { return diagonal(call.b, call.array("x"), call.integer("offset")); }},
      {"trace(x)", trace},
      {"tril(x, k=0)", triangle<ir::Triangle::Lower>},
      {"triu(x, k=0)", triangle<ir::Triangle::Upper>},
  };
}

std::vector<Builtin> productAndNetworkBuiltins() {
  return {
      {"outer(a, b)", [](Call call) -> Value { return outer(call.b, call.array("a"), call.array("b")); }},
      {"einsum(formula, *)", einsum},
      {"cholesky(a)", ofMatrix<np::cholesky>},
      {"inv(a)", ofMatrix<np::inverse>},
      {"det(a)", ofMatrix<np::determinant>},
      {"logdet(a)", ofMatrix<np::logDeterminant>},
      {"solve(a, b)", [](Call call) -> Value { return solve(call.b, call.array("a"), call.array("b")); }},
      {"solve_triangular(a, b, lower=true)", solveTriangular},
      {"conv(x, w, stride=1, padding=0, dilation=1, groups=1)", conv},
      {"max_pool(x, size, stride=None, padding=0)", pool<np::maxPool>},
      {"avg_pool(x, size, stride=None, padding=0)", pool<np::averagePool>},
      {"dropout(x, rate)",
       [](Call call) -> Value {
         return dropout(call.b, nextRandomKey(call.c), call.array("x"), call.array("rate"));
       }},
  };
}

std::vector<Builtin> gradientBuiltins() {
  return {
      {"grad(cost, *, disconnected=\"error\")", grad},
      {"vjp(y, x, v, disconnected=\"error\")", vjp},
      {"jvp(y, x, v, disconnected=\"error\")", jvp},
      {"jacobian(y, x, disconnected=\"error\")", jacobian},
      {"hessian(cost, x, disconnected=\"error\")", hessian},
      {"stop_gradient(x)", stopGradient},
      {"params(*)", params},
  };
}

}  // namespace

const std::vector<Builtin>& builtins() {
  static const std::vector<Builtin> kTable = [] {
    std::vector<Builtin> table;
    for (const auto group : {makingBuiltins, tabulatedBuiltins, elementwiseBuiltins, reducingBuiltins,
                             shapingBuiltins, productAndNetworkBuiltins, gradientBuiltins})
      for (Builtin& builtin : group()) table.push_back(std::move(builtin));
    return table;
  }();
  return kTable;
}

}  // namespace kiln::frontend
