#include "compiler/passes/decompose.h"

#include <limits>

#include "compiler/ir/expr.h"
#include "compiler/ir/type_rules.h"
#include "compiler/passes/cofactors.h"
#include "compiler/passes/matrix_exponential.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// All three are built from the same parts, which simplification can then share.
Expr exponentialComposite(Op op, const Expr& x, const Axes& axes) {
  const Expr peak = x.with(x.builder().reduce(x.value(), Combiner::Max, axes));
  const Expr shifted = x - spread(peak, x->shape(), axes);
  const Expr powers = apply(Op::Exp, {shifted});
  const Expr total = sum(powers, axes);
  if (op == Op::Softmax) return powers * spread(1 / total, x->shape(), axes);
  const Expr logTotal = apply(Op::Log, {total});
  if (op == Op::LogSoftmax) return shifted - spread(logTotal, x->shape(), axes);
  const Expr isInfinite = equal(apply(Op::Abs, {peak}), std::numeric_limits<double>::infinity());
  return where(isInfinite, peak, logTotal + peak);
}

/// Rows whose squares could leave the range are first scaled by a power of two, which rounds nothing.
Expr euclideanComposite(Op op, const Expr& x, const Axes& axes) {
  const double limit = isSingle(x->dtype()) ? 0x1p40 : 0x1p400,
               factor = isSingle(x->dtype()) ? 0x1p90 : 0x1p650;
  const Expr peak = reduce(apply(Op::Abs, {x}), Combiner::Max, axes);
  const Expr isHuge = less(limit, peak), isTiny = less(peak, 1 / limit);
  const auto scaling = [&](double ifTiny) {
    return where(isHuge, 1 / ifTiny, where(isTiny, ifTiny, peak.filled(1)));
  };
  const Expr scaled = x * spread(scaling(factor), x->shape(), axes);
  const Expr length = apply(Op::Sqrt, {sum(scaled * scaled, axes)});
  if (op == Op::Norm) return length * scaling(1 / factor);
  return scaled / spread(where(equal(length, 0), 1, length), x->shape(), axes);
}

/// Appends to `operands` the indices that pick row `rows[i]` of each matrix.
Values withRowIndices(Builder& builder, Values operands, Value* rows) {
  for (int axis = 0; axis < rows->rank() - 1; ++axis) operands.push_back(builder.iota(rows->shape(), axis));
  operands.push_back(rows);
  return operands;
}

/// A transposed system, which is what a gradient solves, uses the factors of the original.
Expr solveByFactors(Value* a, const Expr& b) {
  Builder& builder = b.builder();
  Value* original = untransposed(a);
  const Node* lu = builder.addNode(Op::Lu, {original ? original : a});
  const Expr upper = b.with(lu->result(0));
  const Expr lower = where(onDiagonal(upper), 1, upper);
  Value* rows = lu->result(1);
  if (!original) {
    const Expr permuted = b.with(builder.add(Op::Gather, withRowIndices(builder, {b.value()}, rows)));
    return solveTriangular(upper, solveTriangular(lower, permuted, Triangle::Lower), Triangle::Upper);
  }
  const Expr half = solveTriangular(transposed(upper), b, Triangle::Lower);
  Value* permuted = solveTriangular(transposed(lower), half, Triangle::Upper).value();
  return b.with(builder.add(Op::Scatter, withRowIndices(builder, {builder.zeros(b->type), permuted}, rows),
                            Write::Set));
}

Expr determinant(Op op, const Expr& a) {
  const Node* lu = a.builder().addNode(Op::Lu, {a.value()});
  const int rowAxis = a->rank() - 2;
  const Expr pivots = diagonalOf(a.with(lu->result(0)));
  if (op == Op::DetSign)  // Adding zero turns -0 into 0.
    return a.with(lu->result(2)) * reduce(apply(Op::Sign, {pivots}), Combiner::Product, {rowAxis}) + 0;
  if (op == Op::LogDet) return sum(apply(Op::Log, {apply(Op::Abs, {pivots})}), {rowAxis});
  // Pivots of mixed scales can overflow an f32 on the way to a product that fits.
  const Expr product = reduce(cast(pivots, DType::F64), Combiner::Product, {rowAxis});
  return a.with(lu->result(2)) * cast(product, a->dtype());
}

Value* primitiveForm(Builder& builder, const Node& node) {
  switch (node.op) {
    case Op::Variable:
    case Op::StopGradient: return node.operand(0);
    case Op::LogSumExp:
    case Op::Softmax:
    case Op::LogSoftmax:
      return exponentialComposite(node.op, {builder, node.operand(0)}, node.get<Axes>()).value();
    case Op::Norm:
    case Op::Direction:
      return euclideanComposite(node.op, {builder, node.operand(0)}, node.get<Axes>()).value();
    case Op::Solve: return solveByFactors(node.operand(0), {builder, node.operand(1)}).value();
    case Op::Expm: return expandExponential(builder, node);
    case Op::Det:
    case Op::DetSign:
    case Op::LogDet: return determinant(node.op, {builder, node.operand(0)}).value();
    case Op::Matmul:
      return isFloat(node.result()->dtype()) || readsNarrow(node)
                 ? nullptr
                 : sumOfProducts(builder, node.operand(0), node.operand(1));
    default: return nullptr;
  }
}

Value* adjointBySolves(Builder& builder, const Node& node) {
  if (node.op != Op::CholeskyAdjoint) return nullptr;
  // A factor is triangular as it is made, so it needs no masked copy beside it.
  const Expr factor = {builder, node.operand(0)};
  const Expr upper = transposed(factor->producerIf(Op::Cholesky) ? factor : lowerTriangle(factor));
  const Expr product = matmul(upper, lowerTriangle({builder, node.operand(1)}));
  return solveBothSides(upper, mirrored(product), Triangle::Upper).value();
}

}  // namespace

void decompose(Function& function) {
  applyRule(function.graph, *function.body, expandCofactors);
  applyRule(function.graph, *function.body, primitiveForm);
}

void decomposeCholeskyAdjoints(Function& function) {
  applyRule(function.graph, *function.body, adjointBySolves);
}

}  // namespace kiln::passes
