#include "compiler/passes/arrange_products.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/parent_regions.h"
#include "compiler/analysis/uses.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// Joins all axes but the last.
Value* asRows(Builder& builder, Value* x) {
  const Size rows = elementCount(sizesAt(x->shape(), axisRange(0, x->rank() - 1)));
  return builder.reshape(x, {rows, x->shape().back()});
}

Value* foldSharedOperand(Builder& builder, const Node& product) {
  const Node* shared = product.operand(1)->producerIf(Op::Broadcast);
  const int rank = product.result()->rank();
  if (!shared || rank == 2) return nullptr;
  Axes kept = shared->get<Broadcasting>().axes;
  for (int& axis : kept) axis -= rank - 2;
  if (!kept.empty() && kept.front() < 0) return nullptr;
  Value* matrix =
      builder.broadcast(shared->operand(0), sizesAt(shared->result()->shape(), {rank - 2, rank - 1}), kept);
  Value* rows = builder.matmul(asRows(builder, product.operand(0)), matrix, guardsIn(product.attribute));
  return builder.reshape(rows, product.result()->shape());
}

Value* foldSummedBatch(Builder& builder, const Node& product) {
  Value* left = asRows(builder, builder.matrixTranspose(product.operand(0)));
  return rebuild(builder, product, {builder.matrixTranspose(left), asRows(builder, product.operand(1))});
}

/// Sums the rows of a product in its left operand, and the columns in its right one. A summed operand is
/// guarded, since an empty sum must stay zero.
Value* sumOperands(Builder& builder, const Node& product, const Reduction& sum) {
  Values operands = product.operands;
  Guards guards = guardsIn(product.attribute);
  for (const int side : {0, 1}) {
    const int axis = product.result()->rank() - 2 + side;
    Shape shape = operands[side]->shape();
    if (std::ranges::count(sum.axes, axis) == 0 || std::exchange(shape[axis], 1) == 1) continue;
    Value* terms = builder.cast(operands[side], product.result()->dtype());
    operands[side] = builder.reshape(builder.reduce(terms, Combiner::Sum, {axis}), shape);
    (side == 0 ? guards.left : guards.right) = true;
  }
  if (operands == product.operands) return nullptr;
  return builder.reduce(builder.matmul(operands[0], operands[1], guards), Combiner::Sum, sum.axes);
}

Value* transposedProduct(Builder& builder, const Node& product) {
  Value* left = builder.matrixTranspose(product.operand(1));
  return builder.matmul(left, builder.matrixTranspose(product.operand(0)),
                        guardsIn(product.attribute).swapped());
}

Value* arrange(Builder& builder, const Node& node, const Uses& uses, const ParentRegions& parents) {
  if (node.op == Op::Matmul) return foldSharedOperand(builder, node);
  const Node* product = node.operands.size() == 1 ? node.operand(0)->producerIf(Op::Matmul) : nullptr;
  if (!product || !uses.soleUser(product->result())) return nullptr;
  Builder beside = parents.beside(*product, builder);
  if (untransposed(node.result())) return transposedProduct(beside, *product);
  if (node.op != Op::Reduce || node.get<Reduction>().combiner != Combiner::Sum) return nullptr;
  const Reduction& sum = node.get<Reduction>();
  if (sum.axes == axisRange(0, product->result()->rank() - 2)) return foldSummedBatch(beside, *product);
  // This does more than reorder a sum, so it is only for derivatives.
  return node.origin.asWritten || !isFloat(node.result()->dtype()) ? nullptr
                                                                   : sumOperands(beside, *product, sum);
}

}  // namespace

void arrangeProducts(Function& function) {
  const Uses uses(*function.body);
  const ParentRegions parents(*function.body);
  applyRule(function.graph, *function.body,
            [&](Builder& builder, const Node& node) { return arrange(builder, node, uses, parents); });
  removeDeadCode(function);
}

}  // namespace kiln::passes
