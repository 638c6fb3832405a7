// The derivatives of `Eigh` and `Svd`. Each looks at the change of the matrix in the basis of its vectors:
// the diagonal of that moves the values, and the rest turns the vectors into one another.

#include <cmath>

#include "compiler/autodiff/matrix_derivatives.h"
#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// Values that differ by no more than this many roundings of the largest are tied.
constexpr double kTieRoundings = 16;

/// 1 / x, or zero where x cannot be told from zero beside the `values` of its matrix. So vectors do not turn
/// within the space that tied values share, which keeps derivatives of every order finite.
Expr reciprocalOrZero(const Expr& x, const Expr& values) {
  const int batchRank = values->rank() - 1;
  const Expr fixed = apply(Op::StopGradient, {values});
  const Expr noise = std::ldexp(kTieRoundings, -infoOf(x->dtype()).digits) *
                     reduce(apply(Op::Abs, {fixed}), Combiner::Max, {batchRank});
  const Expr limit = spread(noise, x->shape(), axisRange(batchRank, x->rank()));
  const Expr isTie = lessEqual(apply(Op::Abs, {x}), limit);
  return where(isTie, 0, 1 / where(isTie, 1, x));
}

/// Element (i, j) is x(i, j) / (values[j] - values[i]).
Expr overGaps(const Expr& x, const Expr& values) {
  const Expr column = perColumn(values, x);
  return x * reciprocalOrZero(column - perRow(values, x), values);
}

/// Element (i, j) is x(i, j) / (values[j] + values[i]).
Expr overSums(const Expr& x, const Expr& values) {
  const Expr column = perColumn(values, x);
  return x * reciprocalOrZero(column + perRow(values, x), values);
}

Expr symmetricPart(const Expr& x) { return 0.5 * (x + transposed(x)); }
Expr skewPart(const Expr& x) { return 0.5 * (x - transposed(x)); }

/// The diagonal of xᵀ y, without its other elements.
Expr diagonalBetween(const Expr& x, const Expr& y) { return sum(x * y, {x->rank() - 2}); }

std::vector<Expr> givenOf(Builder& builder, const Derivatives& cotangents) {
  std::vector<Expr> given;
  for (const Derivative& cotangent : cotangents)
    if (cotangent) given.emplace_back(builder, cotangent.value);
  return given;
}

Derivatives pushEigh(Builder& builder, const Node& node, const Derivatives& tangents) {
  const Expr w(builder, node.result(0)), v(builder, node.result(1));
  const Linear da(builder, tangents.front());
  const Reach reach(da, matrixAxes(v));
  const Expr moved = matmul(mirrored(da.expr()), v);
  const Expr dv = matmul(v, overGaps(symmetricPart(matmul(transposed(v), moved)), w));
  return {reach.limit(diagonalBetween(v, moved)), reach.limit(dv)};
}

/// An element below the diagonal stands for its mirror image too, which is not read.
std::vector<Contribution> pullEigh(Builder& builder, const Node& node, const Derivatives& cotangents,
                                   const std::vector<bool>& /*wanted*/) {
  const Expr w(builder, node.result(0)), v(builder, node.result(1));
  const Reach reach(givenOf(builder, cotangents), v->rank() - 2);
  std::optional<Expr> moved;
  if (cotangents[0]) moved = v * perColumn(v.with(cotangents[0].value), v);
  if (cotangents[1])
    addTerm(moved, matmul(v, overGaps(skewPart(matmul(transposed(v), v.with(cotangents[1].value))), w)));
  const Expr whole = matmul(*moved, transposed(v));
  const Expr both = whole + transposed(whole);
  const Expr folded = where(onDiagonal(v), whole, both);
  return {{reach.limit(where(inTriangle(v, Triangle::Lower), folded, 0))}};
}

/// Of a change to the columns of U or V, the part that leaves their span, over the singular values. `inside`
/// is the rest, in the columns' own terms. Nothing leaves the span of a square matrix.
std::optional<Expr> outsideSpan(const Expr& columns, const Expr& change, const Expr& inside, const Expr& s) {
  const Size &rows = columns->shape().end()[-2], &count = columns->shape().back();
  if (provablyAtMost(rows, count)) return std::nullopt;
  Builder& builder = s.builder();
  const Expr spare = s.with(builder.broadcast(builder.sizeValue(rows - count), s->shape()));
  const Expr weights = where(less(0, spare), reciprocalOrZero(s, s), 0);
  return (change - matmul(columns, inside)) * perColumn(weights, change);
}

/// The symmetric part of Uᵀ dA V turns U and V alike, and its skew part turns them against each other.
Derivatives pushSvd(Builder& builder, const Node& node, const Derivatives& tangents) {
  const Expr u(builder, node.result(0)), s(builder, node.result(1));
  const Expr v = transposed(u.with(node.result(2)));
  const Linear da(builder, tangents.front());
  const Reach reach(da, matrixAxes(u));
  const Expr moved = matmul(da.expr(), v);
  const Expr inner = matmul(transposed(u), moved);
  const Expr alike = overGaps(symmetricPart(inner), s), against = overSums(skewPart(inner), s);

  Expr du = matmul(u, alike + against), dv = matmul(v, alike - against);
  if (const auto outside = outsideSpan(u, moved, inner, s)) du = du + *outside;
  const Expr movedBack = matmul(transposed(da.expr()), u);
  if (const auto outside = outsideSpan(v, movedBack, transposed(inner), s)) dv = dv + *outside;
  return {reach.limit(du), reach.limit(diagonalBetween(u, moved)), reach.limit(transposed(dv))};
}

/// The transpose of `pushSvd`.
std::vector<Contribution> pullSvd(Builder& builder, const Node& node, const Derivatives& cotangents,
                                  const std::vector<bool>& /*wanted*/) {
  const Expr u(builder, node.result(0)), s(builder, node.result(1)), vt(builder, node.result(2));
  const Reach reach(givenOf(builder, cotangents), u->rank() - 2);
  std::optional<Expr> beforeVt, inner, da;
  if (cotangents[1]) beforeVt = u * perColumn(u.with(cotangents[1].value), u);
  if (cotangents[0]) {
    const Expr du = u.with(cotangents[0].value), inside = matmul(transposed(u), du), turn = skewPart(inside);
    inner = overGaps(turn, s);
    addTerm(inner, overSums(turn, s));
    if (const auto outside = outsideSpan(u, du, inside, s)) addTerm(beforeVt, *outside);
  }
  if (cotangents[2]) {
    const Expr dv = transposed(u.with(cotangents[2].value)), inside = matmul(vt, dv), turn = skewPart(inside);
    addTerm(inner, overGaps(turn, s));
    addTerm(inner, -overSums(turn, s));
    if (const auto outside = outsideSpan(transposed(vt), dv, inside, s)) da = matmul(u, transposed(*outside));
  }
  if (inner) addTerm(beforeVt, matmul(u, *inner));
  addTerm(da, matmul(*beforeVt, vt));
  return {{reach.limit(*da)}};
}

}  // namespace

const Rule kEighRule = {pushEigh, pullEigh};
const Rule kSvdRule = {pushSvd, pullSvd};

}  // namespace kiln::autodiff
