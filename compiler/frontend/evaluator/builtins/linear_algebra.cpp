#include "compiler/numpy/linear_algebra.h"

#include "compiler/frontend/evaluator/builtins/table.h"
#include "compiler/frontend/evaluator/operands.h"
#include "compiler/numpy/einsum.h"

namespace kiln::frontend {
namespace {

template <Array (*function)(np::Builder&, const Array&)>
Value ofMatrix(Call call) {
  return function(call.b, call.array("a"));
}

template <ir::Op op>
Value factorization(Call call) {
  const Arrays factors = np::factorize(call.b, op, call.array("a"));
  return factors.size() == 1 ? factors.front() : makeList(call.b, {factors.begin(), factors.end()});
}

Value einsum(Call call) {
  Arrays operands;
  for (const Argument& operand : call.rest())
    operands.push_back(toArray(call.b, operand.value, "an operand of `einsum`"));
  return np::einsum(call.b, call.text("formula"), operands);
}

Value solveTriangular(Call call) {
  const ir::Triangle triangle = call.flag("lower") ? ir::Triangle::Lower : ir::Triangle::Upper;
  return np::solveTriangular(call.b, call.array("a"), call.array("b"), triangle);
}

Value slogdet(Call call) {
  const Array a = call.array("a");
  return makeList(call.b, {np::determinantSign(call.b, a), np::logDeterminant(call.b, a)});
}

}  // namespace

std::vector<Builtin> linearAlgebraBuiltins() {
  return {
      {"outer(a, b)", [](Call call) -> Value { return outer(call.b, call.array("a"), call.array("b")); }},
      {"einsum(formula, *)", einsum},
      {"inv(a)", ofMatrix<np::inverse>},
      {"det(a)", ofMatrix<np::determinant>},
      {"logdet(a)", ofMatrix<np::logDeterminant>},
      {"solve(a, b)", [](Call call) -> Value { return solve(call.b, call.array("a"), call.array("b")); }},
      {"solve_triangular(a, b, lower=true)", solveTriangular},
      {"slogdet(a)", slogdet},
      {"expm(a)", ofMatrix<np::matrixExponential>},
      {"kron(a, b)", [](Call call) -> Value { return kron(call.b, call.array("a"), call.array("b")); }},
      {"lstsq(a, b)",
       [](Call call) -> Value { return leastSquares(call.b, call.array("a"), call.array("b")); }},
      {"cho_solve(L, b)",
       [](Call call) -> Value { return choleskySolve(call.b, call.array("L"), call.array("b")); }},
      {"cholesky_banded(ab)", [](Call call) -> Value { return choleskyBanded(call.b, call.array("ab")); }},
      {"cho_solve_banded(factor, b)",
       [](Call call) -> Value { return choleskySolveBanded(call.b, call.array("factor"), call.array("b")); }},
#define KN_OP(...)
#define KN_FACTORIZATION(op, name, ...) {#name "(a)", factorization<ir::Op::op>},
#include "compiler/ir/ops.def"
  };
}

}  // namespace kiln::frontend
