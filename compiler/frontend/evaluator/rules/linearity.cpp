#include "compiler/frontend/evaluator/rules/linearity.h"

#include <algorithm>

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {
namespace {

using ir::Op;

bool isZero(const ir::Value* value) {
  while (value->producerIf(Op::Variable) || value->producerIf(Op::Cast) || behindViews(value) != value)
    value = value->producer->operand(0);
  if (const ir::Node* product = value->producerIf(Op::Mul)) {
    return std::ranges::any_of(product->operands,
                               [](const ir::Value* factor) { return isUniformly(factor, 0); });
  }
  return isUniformly(value, 0);
}

/// Whether the operation is linear in all its float operands together.
bool isAdditive(const ir::Node& node) {
  switch (node.op) {
    case Op::Add:
    case Op::Sub:
    case Op::Neg: return true;
    case Op::Reduce: return node.get<ir::Reduction>().combiner == ir::Combiner::Sum;
    case Op::Cumulative: return node.get<ir::Accumulation>().combiner == ir::Combiner::Sum;
    default: return infoOf(node.op).isLinear;
  }
}

/// Whether the operation is linear in this operand while the others are fixed.
bool isLinearIn(const ir::Node& node, size_t operand) {
  switch (node.op) {
    case Op::Mul:
    case Op::GuardedMul:
    case Op::Matmul:
    case Op::Conv:
    case Op::ConvInputGradient:
    case Op::ConvFilterGradient: return true;
    case Op::Div:
    case Op::GuardedDiv: return operand == 0;
    case Op::Solve:
    case Op::SolveTriangular:
    case Op::SolveBanded:
    case Op::Vjp: return operand == 1;
    case Op::Jvp: return operand == 2;
    default: return false;
  }
}

}  // namespace

Linearity::Linearity(const ir::Region& block, const ir::Values& tangents)
    : tangents_(tangents.begin(), tangents.end()) {
  std::unordered_multimap<const ir::Value*, const ir::Value*> readers;
  forEachNode(block, [&](const ir::Node& node) {
    for (const ir::Value* input : node.regions.empty() || hasRule(node) ? node.operands : controlsOf(node))
      for (const ir::Value* result : node.results) readers.emplace(input, result);
    if (hasRule(node)) return;
    for (const auto& [from, to] : flowsOf(node)) {
      readers.emplace(from, to);
      flows_[to].push_back(from);
    }
  });
  for (std::vector<const ir::Value*> pending(tangents.begin(), tangents.end()); !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!dependent_.insert(value).second) continue;
    for (auto [reader, end] = readers.equal_range(value); reader != end; ++reader)
      pending.push_back(reader->second);
  }
}

std::optional<ir::Values> Linearity::linearSourcesOf(const ir::Value* value) const {
  const ir::Node* node = value->producer;
  if (tangents_.contains(value)) return ir::Values{};
  if (!isFloat(value->dtype())) return std::nullopt;
  if (flows_.contains(value)) {
    if (node && anyIn(controlsOf(*node), dependent_)) return std::nullopt;
    return flows_.at(value);
  }
  ir::Values sources;
  for (size_t i = 0; i < node->operands.size(); ++i) {
    ir::Value* operand = node->operand(i);
    if (isAdditive(*node) ? depends(operand) || isFloat(operand->dtype()) : depends(operand))
      sources.push_back(operand);
    // What has a rule here is the solution of an equation, whose linearity is the user's word.
    if (!isAdditive(*node) && !hasRule(*node) && depends(operand) &&
        (sources.size() > 1 || !isLinearIn(*node, i)))
      return std::nullopt;
  }
  return sources;
}

const ir::Value* Linearity::findFault(const ir::Value* result) const {
  if (!depends(result)) return isZero(result) ? nullptr : result;
  ir::ValueSet seen{result};
  for (std::vector pending{result}; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const std::optional<ir::Values> sources = linearSourcesOf(value);
    if (!sources) return value;
    for (const ir::Value* source : *sources) {
      if (!depends(source) && !isZero(source)) return value;
      if (depends(source) && seen.insert(source).second) pending.push_back(source);
    }
  }
  return nullptr;
}

void Linearity::dropChecksOfTangents(ir::Region& block) const {
  std::erase_if(block.nodes, [&](const ir::Node* node) {
    return node->op == Op::Check && anyIn(node->operands, dependent_);
  });
  for (ir::Node* node : block.nodes)
    if (anyIn(inputsOf(*node), dependent_)) dropChecks(*node);
}

}  // namespace kiln::frontend
