#include <algorithm>

#include "compiler/autodiff/rules.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// The lower triangle with its diagonal halved.
Expr halfLower(const Expr& x) {
  const Expr weights = where(onDiagonal(x), 0.5, x.filled(1));
  const Expr weighted = x * weights;
  return where(inTriangle(x, Triangle::Lower), weighted, 0);
}

/// The symmetric matrix that has the lower triangle of `x`.
Expr mirrored(const Expr& x) { return where(inTriangle(x, Triangle::Lower), x, transposed(x)); }

/// `result` depends linearly on `d`, apart for each place off these axes. Where all of `d` is zero it is zero
/// too, even if the matrix is singular there.
Linear onlyWhereReached(const Expr& result, const Linear& d, const Axes& axes) {
  if (!d.isMasked()) return d.with(result);
  const Expr magnitude = spread(sum(apply(Op::Abs, {d.expr()}), axes), result->shape(), axes);
  const Expr isFinite = equal(result - result, 0);
  return d.with(result).onlyWhere(isFinite | notEqual(magnitude, 0));
}

/// A product of a derivative and a matrix, in either order. `guards` are those that the matrix has.
Linear product(const Linear& d, const Expr& matrix, bool derivativeFirst, Guards guards = {}) {
  (derivativeFirst ? guards.left : guards.right) = d.isMasked();
  const Expr result = derivativeFirst ? matmul(d.expr(), matrix, guards) : matmul(matrix, d.expr(), guards);
  return {result, guards.any()};
}

/// inverse(a) @ s @ inverse(a).T for a triangular a and a symmetric s.
Expr solveBothSides(const Expr& a, const Expr& s, Triangle triangle) {
  return solveTriangular(a, transposed(solveTriangular(a, s, triangle)), triangle);
}

Linear pushCholesky(const Expr& factor, const Linear& tangent) {
  const Expr inner = halfLower(solveBothSides(factor, mirrored(tangent.expr()), Triangle::Lower));
  return onlyWhereReached(matmul(factor, inner), tangent, matrixAxes(factor)).masked();
}

/// An element below the diagonal stands for its mirror image too, which is not read.
Linear pullCholesky(const Expr& factor, const Linear& cotangent) {
  const Expr upper = transposed(factor);
  const Expr lower = where(inTriangle(factor, Triangle::Lower), cotangent.expr(), 0);
  const Expr both = solveBothSides(upper, mirrored(matmul(upper, lower)), Triangle::Upper);
  return onlyWhereReached(halfLower(both), cotangent, matrixAxes(factor)).masked();
}

/// Solves the node's system, or its transpose, for another right side.
Linear solveAgain(const Node& node, const Linear& d, bool transpose) {
  const Expr& b = d.expr();
  const Expr a = b.with(node.operand(0));
  const Expr matrix = transpose ? transposed(a) : a;
  const Axes columns{b->rank() - 2};
  if (node.op == Op::Solve) return onlyWhereReached(solve(matrix, b), d, columns);
  const Triangle triangle = transpose ? opposite(node.get<Triangle>()) : node.get<Triangle>();
  return onlyWhereReached(solveTriangular(matrix, b, triangle), d, columns);
}

/// Zeroes the part of a matrix that a solve does not read.
Linear partRead(const Node& node, const Linear& d) {
  if (node.op == Op::Solve) return d;
  const Linear triangle = d.onlyWhere(inTriangle(d.expr(), node.get<Triangle>()));
  // A Cholesky factor's rule drops the rest by itself, and is much quicker without a mask.
  return behindViews(node.operand(0))->producerIf(Op::Cholesky) ? d.with(triangle.expr()) : triangle;
}

/// If a solve is itself part of a derivative, columns of its solution may be zeros that stand for no path.
Guards guardsOfSolution(const Node& solve) { return {.right = !solve.origin.asWritten}; }

Expr determinantSlope(const Node& node, Builder& builder) {
  const Expr a(builder, node.operand(0));
  return node.op == Op::Det ? a.with(builder.add(Op::Cofactors, {a.value()})) : transposed(inverse(a));
}

/// The derivatives of a determinant are symmetric in their directions, so this serves both passes.
Linear cofactorSlope(const Node& node, int operand, const Linear& d) {
  Values operands = node.operands;
  (operand == 0 ? operands.emplace_back() : operands[operand]) = d.expr().value();
  const Expr slope = d.expr().with(d.expr().builder().add(Op::Cofactors, std::move(operands)));
  return onlyWhereReached(slope, d, matrixAxes(slope));
}

/// A convolution and its two gradients are the three faces of one form that is linear in the input, the
/// filter and the output. Each computes one of them from the other two.
struct ConvolutionFace {
  enum Role { kInput, kFilter, kOutput };
  Op op;
  Role operands[2];
};
constexpr ConvolutionFace kFaces[] = {
    {Op::ConvInputGradient, {ConvolutionFace::kOutput, ConvolutionFace::kFilter}},
    {Op::ConvFilterGradient, {ConvolutionFace::kInput, ConvolutionFace::kOutput}},
    {Op::Conv, {ConvolutionFace::kInput, ConvolutionFace::kFilter}},
};

/// Windows that skip elements leave them out of the input's gradient.
bool maySkip(const Convolution& form) {
  const auto exceedsOne = [](int64_t step) { return step > 1; };
  return std::ranges::any_of(form.strides, exceedsOne) || std::ranges::any_of(form.dilation, exceedsOne);
}

Linear pullConvolution(const Node& node, int operand, const Linear& cotangent) {
  const ConvolutionFace* face = kFaces;
  while (face->op != node.op) ++face;
  const Expr& d = cotangent.expr();
  Value* byRole[] = {d.value(), d.value(), d.value()};
  for (const int i : {0, 1}) byRole[face->operands[i]] = node.operand(i);
  const auto& [op, roles] = kFaces[face->operands[operand]];
  Convolution form = node.get<Convolution>();
  const bool masked = cotangent.isMasked() || form.isGuarded || maySkip(form);
  form.isGuarded = op == Op::ConvFilterGradient && (node.op != Op::Conv || cotangent.isMasked());
  return {d.with(d.builder().add(op, {byRole[roles[0]], byRole[roles[1]]}, form)), masked};
}

}  // namespace

bool isLinearAlgebra(Op op) {
  switch (op) {
    case Op::Matmul:
    case Op::Cholesky:
    case Op::SolveTriangular:
    case Op::Solve:
    case Op::Det:
    case Op::LogDet:
    case Op::Cofactors:
    case Op::Conv:
    case Op::ConvInputGradient:
    case Op::ConvFilterGradient: return true;
    default: return false;
  }
}

Linear pushLinearAlgebra(const Node& node, int operand, const Linear& tangent) {
  const Expr y = tangent.expr().with(node.result());
  switch (node.op) {
    case Op::Matmul:
      return product(tangent, y.with(node.operand(1 - operand)), operand == 0, guardsIn(node.attribute));
    case Op::Cholesky: return pushCholesky(y, tangent);
    case Op::Solve:
    case Op::SolveTriangular:
      return solveAgain(
          node, operand == 1 ? tangent : -product(partRead(node, tangent), y, true, guardsOfSolution(node)),
          false);
    case Op::Det:
    case Op::LogDet: {
      const Expr terms = tangent.times(determinantSlope(node, y.builder())).expr();
      return tangent.with(sum(terms, matrixAxes(terms)));
    }
    case Op::Cofactors: return cofactorSlope(node, operand, tangent);
    default: {
      // A convolution is linear in each operand.
      Values operands = node.operands;
      operands[operand] = tangent.expr().value();
      return tangent.with(y.with(y.builder().add(node.op, std::move(operands), node.attribute))).masked();
    }
  }
}

Linear pullLinearAlgebra(const Node& node, int operand, const Linear& cotangent) {
  const Expr y = cotangent.expr().with(node.result());
  switch (node.op) {
    case Op::Matmul:
      return product(cotangent, transposed(y.with(node.operand(1 - operand))), operand == 0,
                     guardsIn(node.attribute));
    case Op::Cholesky: return pullCholesky(y, cotangent);
    case Op::Solve:
    case Op::SolveTriangular: {
      const Linear byRightSide = solveAgain(node, cotangent, true);
      return operand == 1
                 ? byRightSide
                 : -partRead(node, product(byRightSide, transposed(y), true, guardsOfSolution(node)));
    }
    case Op::Det:
    case Op::LogDet: {
      const Expr slope = determinantSlope(node, y.builder());
      return cotangent.with(spread(cotangent.expr(), slope->shape(), matrixAxes(slope))).times(slope);
    }
    case Op::Cofactors: return cofactorSlope(node, operand, cotangent);
    default: return pullConvolution(node, operand, cotangent);
  }
}

}  // namespace kiln::autodiff
