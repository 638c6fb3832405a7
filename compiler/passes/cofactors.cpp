#include "compiler/passes/cofactors.h"

#include <cmath>
#include <limits>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/expr.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

using Directions = std::vector<Expr>;

constexpr int64_t kLargestPolynomialOrder = 3;

Expr determinantOf(const Expr& a) { return a.with(a.builder().add(Op::Det, {a.value()})); }

/// Element (i, j) is a[i + down, j + right], wrapping round.
Expr rolled(Expr a, int64_t down, int64_t right) {
  Builder& builder = a.builder();
  for (const auto& [axis, shift] : {std::pair(a->rank() - 2, down), std::pair(a->rank() - 1, right)}) {
    Value* rest = builder.slice(a.value(), axis, shift, a->shape()[axis] - shift);
    a = a.with(builder.add(Op::Concat, {rest, builder.slice(a.value(), axis, 0, shift)}, Along{axis}));
  }
  return a;
}

/// Row i is the cross product of the next row of x and the one after that of y. The products may nearly
/// cancel, so the rounding of one is recovered, by Kahan's method.
Expr crossProducts(const Expr& x, const Expr& y) {
  const Expr p = rolled(x, 1, 1), q = rolled(y, 2, 2), r = -rolled(x, 1, 2), s = rolled(y, 2, 1);
  const Expr rounded = r * s;
  const Expr error = apply(Op::Fma, {r, s, -rounded});
  return apply(Op::Fma, {p, q, rounded}) + error;
}

/// The polynomial itself, with each direction in the place of one factor.
Expr byPolynomial(const Expr& a, const Directions& directions) {
  const int64_t degree = a->shape().back().constantTerm() - 1;
  if (std::ssize(directions) > degree) return a.filled(0);
  if (degree == 0) return a.filled(1);
  const Expr& p = directions.empty() ? a : directions[0];
  if (degree == 1) {
    const Expr opposite = rolled(p, 1, 1);
    return where(onDiagonal(a), opposite, -opposite);
  }
  const auto wide = [](const Expr& x) { return cast(x, DType::F64); };
  if (directions.empty()) return cast(crossProducts(wide(a), wide(a)), a->dtype());
  const Expr first = wide(p), second = wide(directions.size() == 2 ? directions[1] : a);
  const Expr half = crossProducts(first, second);
  return cast(half + crossProducts(second, first), a->dtype());
}

/// a = left @ diag(pivots) @ right.T. Up to the order of their rows, `left` and `right` are triangular with a
/// unit diagonal and no larger element. So the pivots alone tell the scales and the rank.
struct Diagonalization {
  Expr left;
  Expr pivots;
  Expr right;
};

/// Elimination with complete pivoting. Rows and columns stay in their places.
Diagonalization diagonalize(const Expr& a) {
  Builder& builder = a.builder();
  const Axes axes = matrixAxes(a);
  const Size& order = a->shape().back();
  LoopBuilder loop(builder, order);
  const Expr rest(loop.body(), loop.addCarry(a.value()));
  const Expr isUsed = rest.with(loop.addCarry(builder.zeros({DType::Bool, a->shape()})));

  const Expr size = where(isUsed, -1, apply(Op::Abs, {rest}));
  const Expr isLargest = notEqual(size, size) | equal(size, perMatrix(reduce(size, Combiner::Max, axes), a));
  const auto firstAlong = [&](int axis, const Expr& candidates) {
    const Expr places = positions(rest, axis);
    const Expr first =
        reduce(where(candidates, places, std::numeric_limits<int32_t>::max()), Combiner::Min, axes);
    return equal(places, perMatrix(first, a));
  };
  const Expr inRow = firstAlong(axes[0], isLargest);
  const Expr inColumn = firstAlong(axes[1], isLargest & inRow);
  const Expr isPivot = inRow & inColumn;
  const Expr pivot = sum(where(isPivot, rest, 0), axes);
  const auto multipliers = [&](const Expr& inLine, int across) {
    const Expr line = sum(where(inLine, rest, 0), {across});
    const Expr ratios = apply(Op::GuardedDiv, {line, spread(pivot, line->shape(), {axes[0]})});
    return where(reduce(isPivot, Combiner::Max, {across}), 1, ratios);
  };
  const Expr left = multipliers(inColumn, axes[1]);
  const Expr right = multipliers(inRow, axes[0]);

  const Expr row = perColumn(sum(where(inRow, rest, 0), {axes[0]}), a);
  const Expr isDone = isUsed | inRow | inColumn;
  loop.loop().carries[0].next = where(isDone, 0, rest - perRow(left, a) * row).value();
  loop.loop().carries[1].next = isDone.value();
  for (const Expr& part : {left, pivot, right}) loop.addOutput(part.value());
  const Loop steps = loop.finish();
  const auto stacked = [&](int output) {
    Value* whole = steps.outputs[output].whole;
    return a.with(builder.moveAxis(whole, 0, whole->rank() - 1));
  };
  return {stacked(0), stacked(1), stacked(2)};
}

/// Element (i, j) is the product of the pivots other than i and j. Logarithms keep it from overflowing on the
/// way, and zeros are counted apart.
Expr productsOfOthers(const Expr& pivots, const Expr& like) {
  const Expr isDiagonal = onDiagonal(like);
  const auto sumOfOthers = [&](const Expr& terms) {
    const Expr total = perMatrix(sum(terms, {terms->rank() - 1}), like);
    const Expr others = total - perRow(terms, like);
    return others - where(isDiagonal, 0, perColumn(terms, like));
  };
  const Expr isZero = equal(pivots, 0);
  const Expr zeros = sumOfOthers(cast(isZero, DType::F64));
  const Expr negatives = sumOfOthers(cast(less(pivots, 0), DType::F64));
  const Expr size =
      apply(Op::Exp, {sumOfOthers(apply(Op::Log, {where(isZero, 1, apply(Op::Abs, {pivots}))}))});
  const Expr sign = 1 - 2 * apply(Op::Mod, {negatives, 2});
  return where(equal(zeros, 0), sign * size, 0);
}

/// The cofactors of a diagonal matrix, and their derivative, are products of its elements. No pivot is
/// divided by, so nothing cancels as the matrix nears a singular one.
Expr byDiagonalization(const Expr& original, const Directions& directions) {
  const Expr a = cast(original, DType::F64);
  const auto [left, pivots, right] = diagonalize(a);
  const Expr others = productsOfOthers(pivots, a);
  const Expr isDiagonal = onDiagonal(a);
  const Expr undoLeft = inverse(left), undoRight = inverse(right);
  Expr inner = where(isDiagonal, others, 0);
  if (!directions.empty()) {
    const Expr half = matmul(undoLeft, cast(directions[0], DType::F64));
    const Expr turned = matmul(half, transposed(undoRight));
    const Expr diagonal = perColumn(sum(where(isDiagonal, turned, 0), {a->rank() - 1}), a);
    const Expr growth = perRow(sum(where(isDiagonal, 0, diagonal * others), {a->rank() - 1}), a);
    inner = where(isDiagonal, growth, -(transposed(turned) * others));
  }
  const Expr leftSign = determinantOf(left);
  const Expr sign = perMatrix(apply(Op::Sign, {leftSign * determinantOf(right)}), a);
  const Expr half = matmul(transposed(undoLeft), inner);
  return cast(sign * matmul(half, undoRight), original->dtype());
}

/// det(a) * inverse(a).T is far quicker, and is accurate however ill-conditioned `a` is, while both factors
/// are in range, and so are the ratios of its rows.
Expr byInverseIfInRange(const Expr& a) {
  const Expr determinant = perMatrix(determinantOf(a), a);
  const Expr quick = determinant * transposed(inverse(a));
  const Expr size = apply(Op::Abs, {determinant});
  const double limit = isSingle(a->dtype()) ? 0x1p100 : 0x1p900;
  const Expr isFinite = equal(quick - quick, 0);
  const Expr rows = perRow(reduce(apply(Op::Abs, {a}), Combiner::Max, {a->rank() - 1}), a);
  const Expr areRowsAlike =
      less(perMatrix(reduce(rows, Combiner::Max, matrixAxes(a)), a) / rows, std::sqrt(limit));
  const Expr isModerate = areRowsAlike & less(1 / limit, size);
  const Expr holds = reduce(isFinite & isModerate, Combiner::Min, axisRange(0, a->rank()));
  Builder then = a.builder().nested(), otherwise = a.builder().nested();
  then.region()->results = {quick.value()};
  otherwise.region()->results = {byDiagonalization({otherwise, a.value()}, {}).value()};
  return a.with(a.builder().branch(holds.value(), then.region(), otherwise.region())->result());
}

Expr cofactors(const Expr& a, const Directions& directions) {
  if (hasAtMost({a->shape().back()}, kLargestPolynomialOrder)) return byPolynomial(a, directions);
  if (directions.empty()) return byInverseIfInRange(a);
  if (directions.size() == 1) return byDiagonalization(a, directions);
  // Differentiate a.T @ cofactors(a) = det(a) I along every direction, and solve for the highest derivative.
  Expr rightSide = a.filled(0);
  for (size_t i = 0; i < directions.size(); ++i) {
    Directions rest = directions;
    rest.erase(rest.begin() + i);
    const Expr lower = cofactors(a, rest);
    if (i == 0) {
      const Expr growth = perMatrix(sum(lower * directions[i], matrixAxes(a)), a);
      rightSide = where(onDiagonal(a), growth, 0);
    }
    rightSide = rightSide - matmul(transposed(directions[i]), lower);
  }
  return solve(transposed(a), rightSide);
}

}  // namespace

Value* expandCofactors(Builder& builder, const Node& node) {
  if (node.op != Op::Cofactors) return nullptr;
  Directions directions;
  for (size_t i = 1; i < node.operands.size(); ++i) directions.emplace_back(builder, node.operand(i));
  return cofactors({builder, node.operand(0)}, directions).value();
}

}  // namespace kiln::passes
