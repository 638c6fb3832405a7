#include "compiler/numpy/elementwise.h"

#include "compiler/frontend/evaluator/builtins/table.h"

namespace kiln::frontend {
namespace {

using ir::Op;

template <Op op>
Value unary(Call call) {
  return apply(call.b, op, call.array("x"));
}

template <Array (*function)(np::Builder&, const Array&)>
Value unary(Call call) {
  return function(call.b, call.array("x"));
}

template <Op op>
Value binary(Call call) {
  return apply(call.b, op, call.array("x"), call.array("y"));
}

}  // namespace

std::vector<Builtin> elementwiseBuiltins() {
#define KN_BUILTIN_OF(op, name, ...) {#name "(x)", unary<Op::op>},
  return {{"abs(x)", unary<Op::Abs>},
          {"sign(x)", unary<Op::Sign>},
          {"floor(x)", unary<Op::Floor>},
          {"ceil(x)", unary<Op::Ceil>},
          {"round(x)", unary<Op::Round>},
          {"sqrt(x)", unary<Op::Sqrt>},
          {"rsqrt(x)", unary<np::rsqrt>},
          {"square(x)", unary<np::square>},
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
          KN_FUNCTION_TABLE(KN_BUILTIN_OF)};
#undef KN_BUILTIN_OF
}

}  // namespace kiln::frontend
