// The derivatives of `Eigh` and `Svd`. Each looks at the change of the matrix in the basis of its vectors:
// the diagonal of that moves the values, and the rest turns the vectors into one another.

#include "compiler/autodiff/spectral_rules.h"

#include <cmath>
#include <functional>

#include "compiler/autodiff/matrix_derivatives.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

// Two values are tied if they differ by no more than this many roundings of the largest, and of themselves.
constexpr double kRoundingsOfLargest = 16;
constexpr double kRoundingsOfOwn = 256;

/// Whether `x`, a sum or difference with one of the `values` of each column, cannot be told from zero.
Expr isNoise(const Expr& x, const Expr& values) {
  const int batchRank = values->rank() - 1;
  const double rounding = std::ldexp(1.0, -infoOf(x->dtype()).digits);
  const Expr sizes = apply(Op::Abs, {apply(Op::StopGradient, {values})});
  const Expr largest = spread(reduce(sizes, Combiner::Max, {batchRank}), sizes->shape(), {batchRank});
  const Expr noise = kRoundingsOfLargest * rounding * largest + kRoundingsOfOwn * rounding * sizes;
  if (x->rank() == values->rank()) return lessEqual(apply(Op::Abs, {x}), noise);
  return lessEqual(apply(Op::Abs, {x}), apply(Op::Maximum, {perColumn(noise, x), perRow(noise, x)}));
}

Expr gapsOf(const Expr& values, const Expr& like) { return perColumn(values, like) - perRow(values, like); }

/// Divides by the values of a matrix, and by their sums and differences. The rules leave out each quotient
/// whose divisor is zero, so tied vectors do not turn into one another. `WithinTies` gives just those.
class Divisors {
 public:
  enum Part : uint8_t { BetweenTies, WithinTies };

  Divisors(const Expr& values, Part part) : values_(values), part_(part) {}

  /// Element (i, j) is x(i, j) / (values[j] - values[i]).
  Expr overGaps(const Expr& x) const {
    return x * reciprocal([&](const Expr& values) { return gapsOf(values, x); });
  }
  /// Element (i, j) is x(i, j) / (values[j] + values[i]).
  Expr overSums(const Expr& x) const {
    return x * reciprocal([&](const Expr& values) { return perColumn(values, x) + perRow(values, x); });
  }
  Expr reciprocals() const { return reciprocal(std::identity()); }

 private:
  template <class Divisor>
  Expr reciprocal(Divisor divisorOf) const {
    const Expr divisor = divisorOf(values_), isTie = isNoise(divisor, values_);
    if (part_ == BetweenTies) return where(isTie, 0, 1 / where(isTie, 1, divisor));
    const Expr rate = divisorOf(splitting(values_));
    return where(isTie & notEqual(rate, 0), 1 / where(equal(rate, 0), 1, rate), 0);
  }

  Expr values_;
  Part part_;
};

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

template <Divisors::Part part>
Derivatives pushEigh(Builder& builder, const Node& node, const Derivatives& tangents) {
  const Expr w(builder, node.result(0)), v(builder, node.result(1));
  const Divisors by(w, part);
  const Linear da(builder, tangents.front());
  const Reach reach(da, matrixAxes(v));
  const Expr moved = matmul(mirrored(da.expr()), v);
  const Expr dv = matmul(v, by.overGaps(symmetricPart(matmul(transposed(v), moved))));
  return {reach.limit(diagonalBetween(v, moved)), reach.limit(dv)};
}

/// An element below the diagonal stands for its mirror image too, which is not read.
template <Divisors::Part part>
std::vector<Contribution> pullEigh(Builder& builder, const Node& node, const Derivatives& cotangents,
                                   const std::vector<bool>& /*wanted*/) {
  const Expr w(builder, node.result(0)), v(builder, node.result(1));
  const Divisors by(w, part);
  const Reach reach(givenOf(builder, cotangents), v->rank() - 2);
  std::optional<Expr> moved;
  if (cotangents[0]) moved = v * perColumn(v.with(cotangents[0].value), v);
  if (cotangents[1])
    addTerm(moved, matmul(v, by.overGaps(skewPart(matmul(transposed(v), v.with(cotangents[1].value))))));
  const Expr whole = matmul(*moved, transposed(v));
  const Expr both = whole + transposed(whole);
  const Expr folded = where(onDiagonal(v), whole, both);
  return {{reach.limit(where(inTriangle(v, Triangle::Lower), folded, 0))}};
}

Expr isPositive(const Size& size, const Expr& like) {
  Builder& builder = like.builder();
  return less(0, like.with(builder.broadcast(builder.sizeValue(size), like->shape())));
}

/// Of a change to the columns of U or V, the part that leaves their span, over the singular values. `inside`
/// is the rest, in the columns' own terms. Nothing leaves the span of a square matrix.
std::optional<Expr> outsideSpan(const Expr& columns, const Expr& change, const Expr& inside,
                                const Divisors& by) {
  const Size &rows = columns->shape().end()[-2], &count = columns->shape().back();
  if (provablyAtMost(rows, count)) return std::nullopt;
  const Expr reciprocals = by.reciprocals();
  const Expr weights = where(isPositive(rows - count, reciprocals), reciprocals, 0);
  return (change - matmul(columns, inside)) * perColumn(weights, change);
}

/// The symmetric part of Uᵀ dA V turns U and V alike, and its skew part turns them against each other.
template <Divisors::Part part>
Derivatives pushSvd(Builder& builder, const Node& node, const Derivatives& tangents) {
  const Expr u(builder, node.result(0)), s(builder, node.result(1));
  const Expr v = transposed(u.with(node.result(2)));
  const Divisors by(s, part);
  const Linear da(builder, tangents.front());
  const Reach reach(da, matrixAxes(u));
  const Expr moved = matmul(da.expr(), v);
  const Expr inner = matmul(transposed(u), moved);
  const Expr alike = by.overGaps(symmetricPart(inner)), against = by.overSums(skewPart(inner));

  Expr du = matmul(u, alike + against), dv = matmul(v, alike - against);
  if (const auto outside = outsideSpan(u, moved, inner, by)) du = du + *outside;
  const Expr movedBack = matmul(transposed(da.expr()), u);
  if (const auto outside = outsideSpan(v, movedBack, transposed(inner), by)) dv = dv + *outside;
  return {reach.limit(du), reach.limit(diagonalBetween(u, moved)), reach.limit(transposed(dv))};
}

/// The transpose of `pushSvd`.
template <Divisors::Part part>
std::vector<Contribution> pullSvd(Builder& builder, const Node& node, const Derivatives& cotangents,
                                  const std::vector<bool>& /*wanted*/) {
  const Expr u(builder, node.result(0)), s(builder, node.result(1)), vt(builder, node.result(2));
  const Divisors by(s, part);
  const Reach reach(givenOf(builder, cotangents), u->rank() - 2);
  std::optional<Expr> beforeVt, inner, da;
  if (cotangents[1]) beforeVt = u * perColumn(u.with(cotangents[1].value), u);
  if (cotangents[0]) {
    const Expr du = u.with(cotangents[0].value), inside = matmul(transposed(u), du), turn = skewPart(inside);
    inner = by.overGaps(turn);
    addTerm(inner, by.overSums(turn));
    if (const auto outside = outsideSpan(u, du, inside, by)) addTerm(beforeVt, *outside);
  }
  if (cotangents[2]) {
    const Expr dv = transposed(u.with(cotangents[2].value)), inside = matmul(vt, dv), turn = skewPart(inside);
    addTerm(inner, by.overGaps(turn));
    addTerm(inner, -by.overSums(turn));
    if (const auto outside = outsideSpan(transposed(vt), dv, inside, by))
      da = matmul(u, transposed(*outside));
  }
  if (inner) addTerm(beforeVt, matmul(u, *inner));
  addTerm(da, matmul(*beforeVt, vt));
  return {{reach.limit(*da)}};
}

}  // namespace

const Rule kEighRule = {pushEigh<Divisors::BetweenTies>, pullEigh<Divisors::BetweenTies>};
const Rule kSvdRule = {pushSvd<Divisors::BetweenTies>, pullSvd<Divisors::BetweenTies>};

Rule ruleWithinTies(Op op) {
  if (op == Op::Eigh) return {pushEigh<Divisors::WithinTies>, pullEigh<Divisors::WithinTies>};
  return {pushSvd<Divisors::WithinTies>, pullSvd<Divisors::WithinTies>};
}

Expr splitting(const Expr& values) { return cast(positions(values, -1), values->dtype()) + 1; }

Value* hasTies(Builder& builder, const Node& node) {
  const Expr values(builder, spectrumOf(node));
  Shape square = values->shape();
  square.push_back(square.back());
  const Expr pairs = values.with(builder.zeros({values->dtype(), square}));
  const auto any = [](const Expr& x) { return reduce(x, Combiner::Max, axisRange(0, x->rank())); };
  const Expr isTied =
      any(isNoise(gapsOf(values, pairs), values) & notEqual(positions(pairs, -1), positions(pairs, -2)));
  if (node.op == Op::Eigh) return isTied.value();
  // A matrix that is not square has a null space, which ties with a singular value of zero.
  const Size &rows = node.operand(0)->shape().end()[-2], &columns = node.operand(0)->shape().back();
  const Expr hasNullSpace = isPositive(maximum(rows, columns) - values->shape().back(), values);
  return (isTied | any(isNoise(values, values) & hasNullSpace)).value();
}

}  // namespace kiln::autodiff
