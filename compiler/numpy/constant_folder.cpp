#include "compiler/numpy/constant_folder.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "compiler/interpreter/evaluate.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/walk.h"

namespace kiln::numpy {
namespace {

/// Infinite if a size is not constant.
double countOf(std::span<const ir::Size> sizes) {
  double count = 1;
  for (const ir::Size& size : sizes) {
    if (!size.isConstant()) return INFINITY;
    count *= static_cast<double>(size.constantTerm());
  }
  return count;
}

/// A rough count, for the operations whose work grows faster than their tensors do.
double multiplicationsFor(const ir::Value& value) {
  const ir::Node& node = *value.producer;
  const auto shapeOf = [&](int operand) { return std::span(node.operands[operand]->shape()); };
  switch (node.op) {
    case ir::Op::Matmul: return countOf(value.shape()) * countOf(shapeOf(0).last(1));
    case ir::Op::Conv: return countOf(value.shape()) * countOf(shapeOf(1).subspan(1));
    case ir::Op::Cholesky:
    case ir::Op::SolveTriangular:
    case ir::Op::Solve:
    case ir::Op::Det:
    case ir::Op::LogDet: return (countOf(shapeOf(0)) + countOf(value.shape())) * countOf(shapeOf(0).last(1));
    default: return 0;
  }
}

bool canFold(const ir::Value& value) {
  const ir::Node* node = value.producer;
  if (!node || !node->regions.empty() || node->op == ir::Op::Vjp || node->op == ir::Op::Jvp) return false;
  return ir::statesOnlyConstantSizes(*node) && countOf(value.shape()) <= ConstantFolder::kMaxElements &&
         multiplicationsFor(value) <= ConstantFolder::kMaxMultiplications;
}

/// Fills `table` for a value, and first for its operands, unless `isLeaf` says that they do not matter.
template <class Table, class IsLeaf, class Compute>
void fillBottomUp(Table& table, const ir::Value* root, IsLeaf isLeaf, Compute compute) {
  std::vector<const ir::Value*> pending{root};
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    const size_t waiting = pending.size();
    if (!table.contains(value) && !isLeaf(*value))
      for (const ir::Value* operand : value->producer->operands)
        if (!table.contains(operand)) pending.push_back(operand);
    if (pending.size() > waiting) continue;
    if (!table.contains(value)) table.emplace(value, compute(*value));
    pending.pop_back();
  }
}

}  // namespace

std::optional<ir::Literal> ConstantFolder::fold(const ir::Value* value) {
  const auto isConstant = [&](const ir::Value* operand) { return isConstant_.at(operand); };
  fillBottomUp(
      isConstant_, value, [](const ir::Value& next) { return !canFold(next); },
      [&](const ir::Value& next) {
        return canFold(next) &&
               std::all_of(next.producer->operands.begin(), next.producer->operands.end(), isConstant);
      });
  if (!isConstant(value)) return std::nullopt;

  fillBottomUp(
      literals_, value, [](const ir::Value&) { return false; },
      [&](const ir::Value& next) {
        interpreter::Literals operands;
        for (const ir::Value* operand : next.producer->operands) operands.push_back(literals_.at(operand));
        return interpreter::evaluate(*next.producer, operands).front();
      });
  return literals_.at(value);
}

ir::Literal foldOperation(ir::Op op, const std::vector<ir::Literal>& operands, ir::Attribute attribute) {
  ir::Graph scratch;
  ir::Builder detached(scratch, scratch.newRegion());
  ir::Values constants;
  for (const ir::Literal& operand : operands) constants.push_back(detached.constant(operand));
  return interpreter::evaluate(*detached.addNode(op, constants, std::move(attribute)), operands).front();
}

}  // namespace kiln::numpy
