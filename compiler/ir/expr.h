#pragma once

#include <initializer_list>
#include <optional>

#include "compiler/ir/builder.h"

namespace kiln::ir {

/// A value with the builder that continues from it, so that elementwise formulas read as formulas.
class Expr {
 public:
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  Builder& builder() const { return *builder_; }
  Value* value() const { return value_; }
  Value* operator->() const { return value_; }

  /// Another value with the same builder.
  Expr with(Value* value) const { return {*builder_, value}; }
  /// A tensor of this one's type, full of `number`.
  Expr filled(double number) const { return with(builder_->filled(value_->type, number)); }

 private:
  Builder* builder_;
  Value* value_;
};

/// An operand in a formula. A number takes the type of the last operand that is not one.
struct Term {
  Term(const Expr& expr) : expr(&expr) {}
  Term(double number) : number(number) {}

  const Expr* expr = nullptr;
  double number = 0;
};

Expr apply(Op op, std::initializer_list<Term> operands);

inline Expr operator-(Term a) { return apply(Op::Neg, {a}); }
inline Expr operator+(Term a, Term b) { return apply(Op::Add, {a, b}); }
inline Expr operator-(Term a, Term b) { return apply(Op::Sub, {a, b}); }
inline Expr operator*(Term a, Term b) { return apply(Op::Mul, {a, b}); }
inline Expr operator/(Term a, Term b) { return apply(Op::Div, {a, b}); }
inline Expr operator&(Term a, Term b) { return apply(Op::BitAnd, {a, b}); }
inline Expr operator|(Term a, Term b) { return apply(Op::BitOr, {a, b}); }
inline Expr equal(Term a, Term b) { return apply(Op::Equal, {a, b}); }
inline Expr notEqual(Term a, Term b) { return apply(Op::NotEqual, {a, b}); }
inline Expr less(Term a, Term b) { return apply(Op::Less, {a, b}); }
inline Expr lessEqual(Term a, Term b) { return apply(Op::LessEqual, {a, b}); }
inline Expr where(Term condition, Term then, Term otherwise) {
  return apply(Op::Select, {condition, then, otherwise});
}

/// Adds to a sum that may have no terms yet.
inline void addTerm(std::optional<Expr>& total, const Expr& term) { total = total ? *total + term : term; }

/// a * b, as a term of a product with these guards.
Expr multiply(const Expr& a, const Expr& b, Guards guards);

/// log(exp(a) + exp(b))
Expr logOfSum(const Expr& a, const Expr& b);

Expr cast(const Expr& x, DType dtype);
/// Each element's position along an axis of `x`, which counts from the end if negative.
Expr positions(const Expr& x, int axis);
Expr reduce(const Expr& x, Combiner combiner, const Axes& axes);
/// The elementwise operation that joins two values as a reduction does.
Op operationOf(Combiner combiner);
Expr sum(const Expr& x, const Axes& axes);
/// Repeats the result of a reduction along the `axes` of `shape` that the reduction dropped.
Expr spread(const Expr& reduced, const Shape& shape, const Axes& axes);

// These work on the last two axes.
Axes matrixAxes(const Expr& x);
Expr transposed(const Expr& x);
Expr matmul(const Expr& a, const Expr& b, Guards guards = {});
Expr solveTriangular(const Expr& a, const Expr& b, Triangle triangle);
/// inverse(a) @ s @ inverse(a).T for a triangular `a` and a symmetric `s`.
Expr solveBothSides(const Expr& a, const Expr& s, Triangle triangle);
Expr solve(const Expr& a, const Expr& b);
Expr inverse(const Expr& a);
/// True on the diagonal of a tensor shaped like `x`.
Expr onDiagonal(const Expr& x);
/// True on the diagonal and in one triangle.
Expr inTriangle(const Expr& x, Triangle triangle);
/// With zeros above the diagonal.
Expr lowerTriangle(const Expr& x);
/// The symmetric matrix that has the lower triangle of `x`.
Expr mirrored(const Expr& x);
/// Of square matrices.
Expr diagonalOf(const Expr& x);
/// Matrices shaped like `like`, in which each matrix, row or column is full of one of `values`.
Expr perMatrix(const Expr& values, const Expr& like);
Expr perRow(const Expr& values, const Expr& like);
Expr perColumn(const Expr& values, const Expr& like);

inline Triangle opposite(Triangle triangle) {
  return triangle == Triangle::Lower ? Triangle::Upper : Triangle::Lower;
}

}  // namespace kiln::ir
