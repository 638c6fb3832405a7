#include "compiler/ir/expr.h"

#include <limits>

#include "compiler/support/diagnostic.h"

namespace kiln::ir {

Expr apply(Op op, std::initializer_list<Term> operands) {
  const Expr* model = nullptr;
  for (const Term& term : operands) {
    if (term.expr) model = term.expr;
  }
  if (!model) throw InternalError("`{}` of numbers alone has no type", infoOf(op).name);
  Values values;
  for (const Term& term : operands)
    values.push_back((term.expr ? *term.expr : model->filled(term.number)).value());
  return model->with(model->builder().add(op, std::move(values)));
}

Expr multiply(const Expr& a, const Expr& b, Guards guards) {
  if (!guards.right) return apply(guards.left ? Op::GuardedMul : Op::Mul, {a, b});
  const Expr product = apply(Op::GuardedMul, {b, a});
  return guards.left ? where(equal(a, 0), 0, product) : product;
}

Expr logOfSum(const Expr& a, const Expr& b) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // Unlike `maximum` and `abs`, selection has the right derivatives of every order where a == b.
  const Expr ascends = less(a, b);
  const Expr high = where(ascends, b, a), low = where(ascends, a, b);
  const Expr isNothing = equal(low, -kInfinity);
  const Expr isNegligible = isNothing | equal(low, kInfinity);
  return high + apply(Op::Softplus, {where(isNegligible, -kInfinity, low - high)});
}

Expr cast(const Expr& x, DType dtype) { return x.with(x.builder().cast(x.value(), dtype)); }

Expr positions(const Expr& x, int axis) {
  return x.with(x.builder().iota(x->shape(), axis < 0 ? axis + x->rank() : axis));
}

Expr reduce(const Expr& x, Combiner combiner, const Axes& axes) {
  return x.with(x.builder().reduce(x.value(), combiner, axes));
}

Op operationOf(Combiner combiner) {
  switch (combiner) {
    case Combiner::Product: return Op::Mul;
    case Combiner::Max: return Op::Maximum;
    case Combiner::Min: return Op::Minimum;
    case Combiner::Sum: break;
  }
  return Op::Add;
}

Expr sum(const Expr& x, const Axes& axes) { return x.with(x.builder().sum(x.value(), axes)); }

Expr spread(const Expr& reduced, const Shape& shape, const Axes& axes) {
  return reduced.with(reduced.builder().broadcast(reduced.value(), shape, otherAxes(axes, shape.size())));
}

Axes matrixAxes(const Expr& x) { return {x->rank() - 2, x->rank() - 1}; }

Expr transposed(const Expr& x) { return x.with(x.builder().matrixTranspose(x.value())); }

Expr matmul(const Expr& a, const Expr& b, Guards guards) {
  return a.with(a.builder().matmul(a.value(), b.value(), guards));
}

Expr solveTriangular(const Expr& a, const Expr& b, Triangle triangle) {
  return a.with(a.builder().add(Op::SolveTriangular, {a.value(), b.value()}, triangle));
}

Expr solveBothSides(const Expr& a, const Expr& s, Triangle triangle) {
  return solveTriangular(a, transposed(solveTriangular(a, s, triangle)), triangle);
}

Expr solve(const Expr& a, const Expr& b) {
  return a.with(a.builder().add(Op::Solve, {a.value(), b.value()}));
}

Expr inverse(const Expr& a) { return solve(a, cast(onDiagonal(a), a->dtype())); }

Expr onDiagonal(const Expr& x) {
  const Expr row = positions(x, -2);
  return equal(row, positions(x, -1));
}

Expr inTriangle(const Expr& x, Triangle triangle) {
  const Expr row = positions(x, -2);
  const Expr column = positions(x, -1);
  return triangle == Triangle::Lower ? lessEqual(column, row) : lessEqual(row, column);
}

Expr lowerTriangle(const Expr& x) { return where(inTriangle(x, Triangle::Lower), x, 0); }

Expr mirrored(const Expr& x) { return where(inTriangle(x, Triangle::Lower), x, transposed(x)); }

Expr diagonalOf(const Expr& x) { return sum(where(onDiagonal(x), x, 0), {x->rank() - 2}); }

Expr perMatrix(const Expr& values, const Expr& like) {
  return spread(values, like->shape(), matrixAxes(like));
}
Expr perRow(const Expr& values, const Expr& like) {
  return spread(values, like->shape(), {like->rank() - 1});
}
Expr perColumn(const Expr& values, const Expr& like) {
  return spread(values, like->shape(), {like->rank() - 2});
}

}  // namespace kiln::ir
