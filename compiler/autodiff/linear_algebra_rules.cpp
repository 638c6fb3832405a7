#include "compiler/autodiff/matrix_derivatives.h"
#include "compiler/autodiff/rules.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// The lower triangle with its diagonal halved.
Expr halfLower(const Expr& x) {
  const Expr weights = where(onDiagonal(x), 0.5, x.filled(1));
  return lowerTriangle(x * weights);
}

/// A product of a derivative and a matrix, in either order. `guards` are those that the matrix has.
Linear product(const Linear& d, const Expr& matrix, bool derivativeFirst, Guards guards = {}) {
  (derivativeFirst ? guards.left : guards.right) = d.isMasked();
  const Expr result = derivativeFirst ? matmul(d.expr(), matrix, guards) : matmul(matrix, d.expr(), guards);
  return {result, guards.any()};
}

/// The lower triangular X for which L Xᵀ + X Lᵀ is a symmetric `s`.
Expr factorTangent(const Expr& factor, const Expr& s) {
  return matmul(factor, halfLower(solveBothSides(factor, s, Triangle::Lower)));
}

Expr factorAdjoint(Value* factor, const Expr& c) {
  return c.with(c.builder().add(Op::CholeskyAdjoint, {factor, c.value()}));
}

Linear pushCholesky(const Node& node, int /*operand*/, const Linear& tangent) {
  const Expr factor = tangent.expr().with(node.result());
  const Reach reach(tangent, matrixAxes(factor));
  return reach.limit(factorTangent(factor, mirrored(tangent.expr()))).masked();
}

/// An element below the diagonal stands for its mirror image too, which is not read.
Linear pullCholesky(const Node& node, int /*operand*/, const Linear& cotangent) {
  const Reach reach(cotangent, matrixAxes(cotangent.expr()));
  return reach.limit(halfLower(factorAdjoint(node.result(), cotangent.expr()))).masked();
}

/// `CholeskyAdjoint` solves Z L = C in the lower triangle, so it has the derivatives of a solve.
Linear pushCholeskyAdjoint(const Node& node, int operand, const Linear& tangent) {
  const Expr& d = tangent.expr();
  const Reach reach(tangent, matrixAxes(d));
  const Expr moved = operand == 1 ? d : -matmul(d.with(node.result()), lowerTriangle(d));
  return reach.limit(factorAdjoint(node.operand(0), moved));
}

Linear pullCholeskyAdjoint(const Node& node, int operand, const Linear& cotangent) {
  const Expr& d = cotangent.expr();
  const Reach reach(cotangent, matrixAxes(d));
  const Expr back = factorTangent(lowerTriangle(d.with(node.operand(0))), d + transposed(d));
  return reach.limit(lowerTriangle(operand == 1 ? back : -matmul(d.with(node.result()), back))).masked();
}

/// Solves the node's system, or its transpose, for another right side.
Linear solveAgain(const Node& node, const Linear& d, bool transpose) {
  const Expr& b = d.expr();
  const Expr a = b.with(node.operand(0));
  const Expr matrix = transpose ? transposed(a) : a;
  const Reach reach(d, {b->rank() - 2});
  if (node.op == Op::Solve) return reach.limit(solve(matrix, b));
  const Triangle triangle = transpose ? opposite(node.get<Triangle>()) : node.get<Triangle>();
  return reach.limit(solveTriangular(matrix, b, triangle));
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
  return Reach(d, matrixAxes(slope)).limit(slope);
}

/// The derivatives of an exponential are symmetric in their directions too.
Linear exponentialSlope(Values operands, int operand, const Linear& d) {
  (operand == 0 ? operands.emplace_back() : operands[operand]) = d.expr().value();
  const Expr slope = d.expr().with(d.expr().builder().add(Op::Expm, std::move(operands)));
  return Reach(d, matrixAxes(slope)).limit(slope);
}

Linear pushExpm(const Node& node, int operand, const Linear& tangent) {
  return exponentialSlope(node.operands, operand, tangent);
}

/// The transpose of a derivative at a matrix is the derivative at its transpose.
Linear pullExpm(const Node& node, int operand, const Linear& cotangent) {
  Values operands = node.operands;
  for (Value*& matrix : operands) matrix = cotangent.expr().builder().matrixTranspose(matrix);
  return exponentialSlope(std::move(operands), operand, cotangent);
}

Linear pushMatmul(const Node& node, int operand, const Linear& tangent) {
  const Expr other = tangent.expr().with(node.operand(1 - operand));
  return product(tangent, other, operand == 0, guardsIn(node.attribute));
}

Linear pullMatmul(const Node& node, int operand, const Linear& cotangent) {
  const Expr other = cotangent.expr().with(node.operand(1 - operand));
  return product(cotangent, transposed(other), operand == 0, guardsIn(node.attribute));
}

Linear pushSolve(const Node& node, int operand, const Linear& tangent) {
  if (operand == 1) return solveAgain(node, tangent, false);
  const Expr y = tangent.expr().with(node.result());
  return solveAgain(node, -product(partRead(node, tangent), y, true, guardsOfSolution(node)), false);
}

Linear pullSolve(const Node& node, int operand, const Linear& cotangent) {
  const Linear byRightSide = solveAgain(node, cotangent, true);
  if (operand == 1) return byRightSide;
  const Expr y = cotangent.expr().with(node.result());
  return -partRead(node, product(byRightSide, transposed(y), true, guardsOfSolution(node)));
}

Linear pushDeterminant(const Node& node, int /*operand*/, const Linear& tangent) {
  const Expr terms = tangent.times(determinantSlope(node, tangent.expr().builder())).expr();
  return tangent.with(sum(terms, matrixAxes(terms)));
}

Linear pullDeterminant(const Node& node, int /*operand*/, const Linear& cotangent) {
  const Expr slope = determinantSlope(node, cotangent.expr().builder());
  return cotangent.with(spread(cotangent.expr(), slope->shape(), matrixAxes(slope))).times(slope);
}

/// What both derivatives of A = Q R use. The first k columns of A determine Q, and U is R's first k.
struct QrParts {
  QrParts(Builder& builder, const Node& node)
      : q(builder, node.result(0)),
        r(builder, node.result(1)),
        firstColumns(Window::along(node.operand(0)->shape(), q->rank() - 1, 0, q->shape().back())),
        u(builder, builder.slice(r.value(), q->rank() - 1, 0, q->shape().back())) {}

  static Expr belowDiagonal(const Expr& x) { return where(inTriangle(x, Triangle::Upper), 0, x); }

  Expr q;
  Expr r;
  Window firstColumns;
  Expr u;
};

/// With P = dA U⁻¹, the rotation Ω = Qᵀ dQ is the skew matrix that agrees with Qᵀ P below the diagonal.
Derivatives pushQr(Builder& builder, const Node& node, const Derivatives& tangents) {
  const auto [q, r, firstColumns, u] = QrParts(builder, node);
  const Linear da(builder, tangents.front());
  const Expr dx = q.with(builder.slice(da.expr().value(), firstColumns));
  const Expr p = transposed(solveTriangular(transposed(u), transposed(dx), Triangle::Lower));
  const Expr c = matmul(transposed(q), p);
  const Expr below = QrParts::belowDiagonal(c);
  const Expr rotation = below - transposed(below);
  const Expr dq = p - matmul(q, c - rotation);
  const Expr direct = matmul(transposed(q), da.expr());
  const Expr full = direct - matmul(rotation, r);
  const Expr dr = where(inTriangle(r, Triangle::Upper), full, 0);
  const Reach reach(da, matrixAxes(q));
  return {reach.limit(dq), reach.limit(dr).masked()};
}

/// The transpose of `pushQr`.
std::vector<Contribution> pullQr(Builder& builder, const Node& node, const Derivatives& cotangents,
                                 const std::vector<bool>& /*wanted*/) {
  const auto [q, r, firstColumns, u] = QrParts(builder, node);
  const Expr dq = q.with(valueOrZeros(builder, cotangents[0], q->type));
  const Expr given = q.with(valueOrZeros(builder, cotangents[1], r->type));
  const Expr dr = where(inTriangle(r, Triangle::Upper), given, 0);
  const Expr projected = matmul(transposed(q), dq);
  const Expr rotation = projected - matmul(dr, transposed(r));
  const Expr p = dq + matmul(q, QrParts::belowDiagonal(rotation - transposed(rotation)) - projected);
  const Expr dx = transposed(solveTriangular(u, transposed(p), Triangle::Upper));
  const Expr da = q.with(
      builder.add(Op::Update, {matmul(q, dr).value(), dx.value()}, WindowWrite{firstColumns, Write::Add}));
  return {{Reach({dq, dr}, da->rank() - 2).limit(da)}};
}

}  // namespace

const Rule kMatmulRule = ruleFromPartials<pushMatmul, pullMatmul>();
const Rule kSolveRule = ruleFromPartials<pushSolve, pullSolve>();
const Rule kDeterminantRule = ruleFromPartials<pushDeterminant, pullDeterminant>();
const Rule kCofactorsRule = ruleFromPartials<cofactorSlope>();
const Rule kExpmRule = ruleFromPartials<pushExpm, pullExpm>();
const Rule kCholeskyRule = ruleFromPartials<pushCholesky, pullCholesky>();
const Rule kCholeskyAdjointRule = ruleFromPartials<pushCholeskyAdjoint, pullCholeskyAdjoint>();
const Rule kQrRule = {pushQr, pullQr};

}  // namespace kiln::autodiff
