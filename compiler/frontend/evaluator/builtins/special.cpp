#include "compiler/numpy/special.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/random_stream.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/random.h"

namespace kiln::frontend {
namespace {

using ir::Op;

/// Each argument's name is one letter.
template <Op op, char... names>
Value specialFunction(Call call) {
  const Arrays arguments = {call.array(std::string{names})...};
  if (infoOf(op).arity == 1) return apply(call.b, op, arguments.front());
  return applyWithOrders(call.b, op, arguments);
}

}  // namespace

std::vector<Builtin> specialBuiltins() {
  return {
      {"hypot(x, y)",
       [](Call call) -> Value { return apply(call.b, Op::Hypot, call.array("x"), call.array("y")); }},
      {"xlogy(x, y)", [](Call call) -> Value { return xlogy(call.b, call.array("x"), call.array("y")); }},
      {"logit(x)", specialFunction<Op::Logit, 'x'>},
      {"log1mexp(x)", specialFunction<Op::Log1mexp, 'x'>},
      {"erfcx(x)", specialFunction<Op::Erfcx, 'x'>},
      {"erfinv(y)", specialFunction<Op::Erfinv, 'y'>},
      {"ndtr(x)", specialFunction<Op::Ndtr, 'x'>},
      {"log_ndtr(x)", specialFunction<Op::LogNdtr, 'x'>},
      {"ndtri(p)", specialFunction<Op::Ndtri, 'p'>},
      {"i0e(x)", specialFunction<Op::I0e, 'x'>},
      {"i1e(x)", specialFunction<Op::I1e, 'x'>},
      {"betaln(a, b)", specialFunction<Op::Betaln, 'a', 'b'>},
      {"gammainc(a, x)", specialFunction<Op::Gammainc, 'a', 'x'>},
      {"gammaincc(a, x)", specialFunction<Op::Gammaincc, 'a', 'x'>},
      {"betainc(a, b, x)", specialFunction<Op::Betainc, 'a', 'b', 'x'>},
      {"random_integer(shape, low, high)",
       [](Call call) -> Value {
         return randomInteger(call.b, nextRandomKey(call.c), call.shape("shape"), call.array("low"),
                              call.array("high"));
       }},
      {"random_gamma(alpha)",
       [](Call call) -> Value { return randomGamma(call.b, nextRandomKey(call.c), call.array("alpha")); }},
      {"random_poisson(rate)",
       [](Call call) -> Value { return randomPoisson(call.b, nextRandomKey(call.c), call.array("rate")); }},
      {"random_categorical(logits)",
       [](Call call) -> Value {
         return randomCategorical(call.b, nextRandomKey(call.c), call.array("logits"));
       }},
  };
}

}  // namespace kiln::frontend
