#include "compiler/passes/arrange_products.h"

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
  const Reduction overBatch{Combiner::Sum, axisRange(0, product->result()->rank() - 2)};
  const bool sumsBatch = node.op == Op::Reduce && node.get<Reduction>() == overBatch;
  return sumsBatch ? foldSummedBatch(beside, *product) : nullptr;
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
