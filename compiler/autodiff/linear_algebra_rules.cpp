#include "compiler/autodiff/rules.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

/// The lower triangle with its diagonal halved.
Expr halfLower(const Expr& x) {
  const Expr weights = where(onDiagonal(x), 0.5, x.filled(1));
  const Expr weighted = x * weights;
  return where(inTriangle(x, Triangle::Lower), weighted, 0);
}

Expr symmetricPart(const Expr& x) { return (x + transposed(x)) * 0.5; }

/// inverse(a) @ s @ inverse(a).T for a triangular a and a symmetric s.
Expr solveBothSides(const Expr& a, const Expr& s, Triangle triangle) {
  return solveTriangular(a, transposed(solveTriangular(a, s, triangle)), triangle);
}

/// Solves the node's system, or its transpose, for another right side.
Expr solveAgain(const Node& node, const Expr& b, bool transpose) {
  const Expr a = b.with(node.operand(0));
  const Expr matrix = transpose ? transposed(a) : a;
  if (node.op != Op::SolveTriangular) return b.with(b.builder().add(Op::Solve, {matrix.value(), b.value()}));
  return solveTriangular(matrix, b, transpose ? opposite(node.get<Triangle>()) : node.get<Triangle>());
}

/// Zeroes the part of a matrix that a solve does not read.
Expr partRead(const Node& node, const Expr& a) {
  return node.op == Op::Solve ? a : where(inTriangle(a, node.get<Triangle>()), a, 0);
}

Axes matrixAxes(const Value* a) { return {a->rank() - 2, a->rank() - 1}; }

Expr inverseTransposed(const Expr& a) {
  Value* identity = a.builder().cast(onDiagonal(a).value(), a->dtype());
  return transposed(a.with(a.builder().add(Op::Solve, {a.value(), identity})));
}

/// Moves each singular matrix by a few roundings, which its cofactors hardly notice.
Expr invertibleNeighbour(const Expr& a, const Expr& determinant) {
  Builder& builder = a.builder();
  const Axes axes = matrixAxes(a.value());
  Value* largest = builder.reduce(apply(Op::Abs, {a}).value(), Combiner::Max, axes);
  const Expr size = a.with(builder.add(Op::StopGradient, {largest}));
  const Expr shift = where(equal(size, 0), 1, size) * (a->dtype() == DType::F32 ? 0x1p-19 : 0x1p-46);
  const Expr shifts = spread(where(equal(determinant, 0), shift, 0), a->shape(), axes);
  return a + where(onDiagonal(a), shifts, 0);
}

Expr determinantSlope(const Node& node, Builder& builder) {
  const Expr a(builder, node.operand(0));
  if (node.op == Op::LogDet) return inverseTransposed(a);
  const Expr near = invertibleNeighbour(a, a.with(node.result()));
  const Expr inverse = inverseTransposed(near);
  return inverse * spread(a.with(builder.add(Op::Det, {near.value()})), a->shape(), matrixAxes(a.value()));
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

Expr pullConvolution(const Node& node, int operand, const Expr& cotangent) {
  const ConvolutionFace* face = kFaces;
  while (face->op != node.op) ++face;
  Value* byRole[] = {cotangent.value(), cotangent.value(), cotangent.value()};
  for (const int i : {0, 1}) byRole[face->operands[i]] = node.operand(i);
  const auto& [op, roles] = kFaces[face->operands[operand]];
  return cotangent.with(cotangent.builder().add(op, {byRole[roles[0]], byRole[roles[1]]}, node.attribute));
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
    case Op::Conv:
    case Op::ConvInputGradient:
    case Op::ConvFilterGradient: return true;
    default: return false;
  }
}

Expr pushLinearAlgebra(const Node& node, int operand, const Expr& tangent) {
  const Expr y = tangent.with(node.result());
  switch (node.op) {
    case Op::Cholesky:
      return matmul(y, halfLower(solveBothSides(y, symmetricPart(tangent), Triangle::Lower)));
    case Op::Solve:
    case Op::SolveTriangular:
      return solveAgain(node, operand == 1 ? tangent : -matmul(partRead(node, tangent), y), false);
    case Op::Det:
    case Op::LogDet: return sum(tangent * determinantSlope(node, y.builder()), matrixAxes(node.operand(0)));
    default: {
      // The rest are linear in each operand.
      Values operands = node.operands;
      operands[operand] = tangent.value();
      return y.with(y.builder().add(node.op, std::move(operands), node.attribute));
    }
  }
}

Expr pullLinearAlgebra(const Node& node, int operand, const Expr& cotangent) {
  const Expr a = cotangent.with(node.operand(0));
  const Expr y = a.with(node.result());
  switch (node.op) {
    case Op::Matmul:
      return operand == 0 ? matmul(cotangent, transposed(a.with(node.operand(1))))
                          : matmul(transposed(a), cotangent);
    case Op::Cholesky: {
      const Expr upper = transposed(y);
      return solveBothSides(upper, symmetricPart(halfLower(matmul(upper, cotangent))), Triangle::Upper);
    }
    case Op::Solve:
    case Op::SolveTriangular: {
      const Expr byRightSide = solveAgain(node, cotangent, true);
      return operand == 1 ? byRightSide : -partRead(node, matmul(byRightSide, transposed(y)));
    }
    case Op::Det:
    case Op::LogDet: {
      const Expr slope = determinantSlope(node, a.builder());
      return spread(cotangent, a->shape(), matrixAxes(a.value())) * slope;
    }
    default: return pullConvolution(node, operand, cotangent);
  }
}

}  // namespace kiln::autodiff
