// The derivatives of the operations on bands, none of which forms a whole matrix.
//
// Let M(L, X) be the band of L Xᵀ + X Lᵀ. `BandedTangent` undoes M(L, ·), and `BandedAdjoint` undoes its
// transpose. So each has the derivatives of a solve, and they are in terms of the two themselves.

#include "compiler/autodiff/matrix_derivatives.h"
#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// The positions along one axis of the terms of a sum.
Expr termIndex(Builder& builder, const Shape& terms, int axis) {
  return {builder, builder.iota(terms, axis)};
}

/// x[…, rows, columns], or zero outside the matrix. The batch axes come last.
Expr elementsAt(const Expr& x, const Expr& rows, const Expr& columns) {
  Builder& builder = x.builder();
  const int last = x->rank() - 1;
  Value* batchLast = builder.moveAxis(builder.moveAxis(x.value(), last, 0), last, 0);
  return x.with(builder.add(Op::Gather, {batchLast, rows.value(), columns.value()}));
}

/// Sums terms of the shape [sum, rows, columns, batch…] into a batch of matrices.
Expr sumOfTerms(const Expr& terms) {
  Builder& builder = terms.builder();
  const Expr total = sum(terms, {0});
  const int last = total->rank() - 1;
  return total.with(builder.moveAxis(builder.moveAxis(total.value(), 0, last), 0, last));
}

Expr withoutCorner(const Expr& band) {
  Builder& builder = band.builder();
  const Expr diagonal = positions(band, -2);
  const Expr row = diagonal + positions(band, -1);
  const Expr order = band.with(builder.broadcast(builder.sizeValue(band->shape().back()), band->shape()));
  return where(less(row, order), band, 0);
}

/// The indices of a sum over `e` that gives element (d, j) of a band.
struct BandTerms {
  explicit BandTerms(const Expr& band)
      : BandTerms(band.builder(), {band->shape().end()[-2], band->shape().end()[-2], band->shape().back()}) {}
  BandTerms(Builder& builder, const Shape& terms)
      : e(termIndex(builder, terms, 0)), d(termIndex(builder, terms, 1)), j(termIndex(builder, terms, 2)) {}

  Expr e;
  Expr d;
  Expr j;
};

/// M(x, y). Its corner may hold anything.
Expr symmetricProduct(const Expr& x, const Expr& y) {
  const BandTerms at(x);
  const Expr lower = at.d + at.e, column = at.j - at.e;
  const auto half = [&](const Expr& left, const Expr& right) {
    const Expr first = elementsAt(left, lower, column);
    return first * elementsAt(right, at.e, column);
  };
  const Expr first = half(x, y);
  return sumOfTerms(first + half(y, x));
}

/// The transpose of M(x, ·), applied to a `z` whose corner is zero: the band of (z + zᵀ) x.
Expr transposedProduct(const Expr& x, const Expr& z) {
  const BandTerms at(x);
  const Expr doubled = z * where(equal(positions(z, -2), 0), 2, z.filled(1));
  const Expr distance = apply(Op::Abs, {at.d - at.e});
  const Expr symmetric = elementsAt(doubled, distance, at.j + apply(Op::Minimum, {at.d, at.e}));
  return sumOfTerms(symmetric * elementsAt(withoutCorner(x), at.e, at.j));
}

/// L x, or for `Upper` Lᵀ x.
Expr bandTimes(const Expr& band, const Expr& x, Triangle triangle, Guards guards) {
  const auto [d, i, r] =
      BandTerms(x.builder(), {band->shape().end()[-2], band->shape().back(), x->shape().back()});
  const Expr other = triangle == Triangle::Lower ? i - d : i + d;
  const Expr weight = elementsAt(withoutCorner(band), d, triangle == Triangle::Lower ? other : i);
  return sumOfTerms(multiply(weight, elementsAt(x, other, r), guards));
}

/// The band of x yᵀ.
Expr bandOfOuter(const Expr& x, const Expr& y, const Size& width, Guards guards) {
  const auto [r, d, j] = BandTerms(x.builder(), {x->shape().back(), width, x->shape().end()[-2]});
  const Expr left = elementsAt(x, j + d, r);
  return withoutCorner(sumOfTerms(multiply(left, elementsAt(y, j, r), guards)));
}

/// `BandedTangent` or `BandedAdjoint`. The corner of either joins nothing, so the result is masked.
Linear undoProduct(Op op, Value* factor, const Linear& d) {
  const Expr& given = d.expr();
  const Reach reach(d, matrixAxes(given));
  return reach.limit(given.with(given.builder().add(op, {factor, given.value()}))).masked();
}

Linear pushCholeskyBanded(const Node& node, int /*operand*/, const Linear& tangent) {
  return undoProduct(Op::BandedTangent, node.result(), tangent);
}

Linear pullCholeskyBanded(const Node& node, int /*operand*/, const Linear& cotangent) {
  return undoProduct(Op::BandedAdjoint, node.result(), cotangent);
}

Linear pushBandedSlope(const Node& node, int operand, const Linear& tangent) {
  if (operand == 1) return undoProduct(node.op, node.operand(0), tangent);
  const Expr &dl = tangent.expr(), y = dl.with(node.result());
  const Expr moved = node.op == Op::BandedTangent ? symmetricProduct(dl, y) : transposedProduct(dl, y);
  return undoProduct(node.op, node.operand(0), -Reach(tangent, matrixAxes(dl)).limit(moved));
}

Linear pullBandedSlope(const Node& node, int operand, const Linear& cotangent) {
  const bool isTangent = node.op == Op::BandedTangent;
  const Linear back =
      undoProduct(isTangent ? Op::BandedAdjoint : Op::BandedTangent, node.operand(0), cotangent);
  if (operand == 1) return back;
  const Expr y = back.expr().with(node.result());
  const Expr moved = isTangent ? transposedProduct(y, back.expr()) : transposedProduct(back.expr(), y);
  return -Reach(back, matrixAxes(y)).limit(withoutCorner(moved));
}

Linear solveBand(const Node& node, const Linear& d, Triangle triangle) {
  const Expr& b = d.expr();
  const Reach reach(d, {b->rank() - 2});
  return reach.limit(b.with(b.builder().add(Op::SolveBanded, {node.operand(0), b.value()}, triangle)));
}

Linear pushSolveBanded(const Node& node, int operand, const Linear& tangent) {
  const Triangle triangle = node.get<Triangle>();
  if (operand == 1) return solveBand(node, tangent, triangle);
  const Expr x = tangent.expr().with(node.result());
  return solveBand(node, -tangent.with(bandTimes(tangent.expr(), x, triangle, {.left = tangent.isMasked()})),
                   triangle);
}

Linear pullSolveBanded(const Node& node, int operand, const Linear& cotangent) {
  const Triangle triangle = node.get<Triangle>();
  const Linear back = solveBand(node, cotangent, opposite(triangle));
  if (operand == 1) return back;
  const Expr x = back.expr().with(node.result());
  const Size& width = node.operand(0)->shape().end()[-2];
  return -back.masked().with(triangle == Triangle::Lower
                                 ? bandOfOuter(back.expr(), x, width, {.left = back.isMasked()})
                                 : bandOfOuter(x, back.expr(), width, {.right = back.isMasked()}));
}

}  // namespace

const Rule kCholeskyBandedRule = ruleFromPartials<pushCholeskyBanded, pullCholeskyBanded>();
const Rule kBandedSlopeRule = ruleFromPartials<pushBandedSlope, pullBandedSlope>();
const Rule kSolveBandedRule = ruleFromPartials<pushSolveBanded, pullSolveBanded>();

}  // namespace kiln::autodiff
