#include <cmath>

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/members.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/frontend/evaluator/random_stream.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

template <int number>
Value filled(Call call) {
  return full(call.b, call.shape("shape"), cast(call.b, Array::ofSize(number), call.kindOr(np::kWeakFloat)));
}

template <int number>
Value filledLike(Call call) {
  const Array x = call.array("x");
  return full(call.b, x.shape(), cast(call.b, Array::ofSize(number), call.kindOr(x.kind())));
}

template <Array (*function)(np::Builder&, const Array&, const ir::Shape&, ir::DType)>
Value random(Call call) {
  return function(call.b, nextRandomKey(call.c), call.shape("shape"), call.dtype());
}

Array withDType(Call call, std::string_view name) {
  return call.has("dtype") ? toArray(call.b, call.value(name), "each item", call.dtype()) : call.array(name);
}

np::Range rangeOf(Call call) {
  if (!call.has("start") && !call.has("stop")) throw call.b.error("a range needs its `stop`");
  if (!call.has("stop")) return {0, call.size("start"), call.size("step")};
  return {call.has("start") ? call.size("start") : 0, call.size("stop"), call.size("step")};
}

/// A bound of a range as a weak integer, as a range's items are.
Array boundOf(Call call, std::string_view name) {
  const Array* bound = call.value(name).array();
  if (!bound || !isInteger(bound->dtype()) || bound->rank() > 0) return Array::ofSize(call.size(name));
  return cast(call.b, *bound, np::kWeakInteger).withBounds(bound->weak() ? bound->bounds() : std::nullopt);
}

Value range(Call call) {
  const auto isData = [&](std::string_view name) {
    return call.has(name) && !call.b.sizeOf(boundOf(call, name));
  };
  if (!isData("start") && !isData("stop") && !isData("step")) return rangeOf(call);
  if (!call.has("start") && !call.has("stop")) throw call.b.error("a range needs its `stop`");
  const Array start = call.has("start") && call.has("stop") ? boundOf(call, "start") : Array::ofSize(0);
  const Array stop = boundOf(call, call.has("stop") ? "stop" : "start"), step = boundOf(call, "step");
  return DataRange{start, step, np::countSteps(call.b, start, stop, step), np::mostSteps(start, stop, step)};
}

Value arange(Call call) {
  const auto isReal = [&](std::string_view name) {
    return call.value(name).array() && isFloat(call.array(name).dtype());
  };
  Array values;
  if (isReal("start") || isReal("stop") || isReal("step")) {
    const double start = call.has("start") && call.has("stop") ? call.number("start") : 0;
    values = np::arange(call.b, start, call.number(call.has("stop") ? "stop" : "start"), call.number("step"));
  } else {
    values = np::arange(call.b, rangeOf(call));
  }
  return cast(call.b, values, call.kindOr(values.kind()));
}

Value linspace(Call call) {
  const Array values = np::linspace(call.b, call.array("a"), call.array("b"), call.size("n"));
  const np::Kind kind = call.kindOr(values.kind());
  return cast(call.b, isInteger(kind.dtype) ? apply(call.b, ir::Op::Floor, values) : values, kind);
}

double finiteNumber(Call call, std::string_view name) {
  const double number = call.number(name);
  if (!std::isfinite(number)) throw call.b.error("`{}` must be finite, but is {}", name, number);
  return number;
}

Value normal(Call call) {
  const double spread = finiteNumber(call, "std");
  if (spread < 0) throw call.b.error("`std` cannot be negative, but is {}", spread);
  return Distribution{Distribution::Kind::Normal, finiteNumber(call, "mean"), spread};
}

Value uniform(Call call) {
  const double low = finiteNumber(call, "low"), high = finiteNumber(call, "high");
  if (low > high) throw call.b.error("`low` must be at most `high`, but they are {} and {}", low, high);
  return Distribution{Distribution::Kind::Uniform, low, high - low};
}

}  // namespace

std::vector<Builtin> makingBuiltins() {
  return {
      {"zeros(shape, dtype=None)", filled<0>},
      {"ones(shape, dtype=None)", filled<1>},
      {"zeros_like(x, dtype=None)", filledLike<0>},
      {"ones_like(x, dtype=None)", filledLike<1>},
      {"full(shape, value, dtype=None)",
       [](Call call) -> Value { return full(call.b, call.shape("shape"), withDType(call, "value")); }},
      {"array(list, dtype=None)", [](Call call) -> Value { return withDType(call, "list"); }},
      {"eye(n, dtype=None, k=0)",
       [](Call call) -> Value {
         return eye(call.b, call.size("n"), call.kindOr(np::kWeakFloat), call.array("k"));
       }},
      {"one_hot(i, n, dtype=None)",
       [](Call call) -> Value {
         return oneHot(call.b, call.array("i"), call.size("n"), call.kindOr(np::kWeakFloat));
       }},
      {"arange(start=None, stop=None, step=1, dtype=None)", arange},
      {"linspace(a, b, n, dtype=None)", linspace},
      {"astype(x, dtype)", [](Call call) -> Value { return cast(call.b, call.array("x"), {call.dtype()}); }},
      {"range(start=None, stop=None, step=1)", range},
      {"len(x)", [](Call call) -> Value { return Array::ofSize(lengthOf(call.c, call.value("x"))); }},
      {"random_uniform(shape, dtype=f32)", random<np::randomUniform>},
      {"random_normal(shape, dtype=f32)", random<np::randomNormal>},
      {"normal(std=1, mean=0)", normal},
      {"uniform(low, high)", uniform},
      {"glorot()", [](Call) -> Value { return Distribution{Distribution::Kind::Glorot}; }},
      {"he()", [](Call) -> Value { return Distribution{Distribution::Kind::He}; }},
  };
}

}  // namespace kiln::frontend
