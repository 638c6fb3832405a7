#include "compiler/numpy/constant_folder.h"

#include <algorithm>

#include "compiler/analysis/costs.h"
#include "compiler/interpreter/evaluate.h"
#include "compiler/ir/builder.h"
#include "compiler/ir/walk.h"

namespace kiln::numpy {
namespace {

bool canFold(const ir::Value& value) {
  const ir::Node* node = value.producer;
  if (!node || !node->regions.empty() || kindOf(node->op) == ir::OpKind::Request) return false;
  const auto isSmall = [](const ir::Value* tensor) {
    return ir::hasAtMost(tensor->shape(), ConstantFolder::kMaxElements);
  };
  const ir::WorkRule work = infoOf(node->op).work;
  const bool outgrowsItsTensors = work == ir::WorkRule::Volume || work == ir::WorkRule::Taps;
  return ir::statesOnlyConstantSizes(*node) && std::ranges::all_of(node->results, isSmall) &&
         (!outgrowsItsTensors || analysis::typicalWork(*node) <= ConstantFolder::kMaxMultiplications);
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
        const ir::Values& results = next.producer->results;
        return interpreter::evaluate(*next.producer,
                                     operands)[std::ranges::find(results, &next) - results.begin()];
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
