#include "compiler/tiling/broadcasts/repeats.h"

#include <algorithm>

#include "compiler/analysis/comparisons.h"
#include "compiler/analysis/costs.h"
#include "compiler/tiling/broadcasts/oversized.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// So little work for each element may be repeated any number of times.
constexpr double kNegligibleWork = 8;
/// What a dim counts as in the work of one element, where it is the width of a point or of a head.
constexpr double kTypicalWidth = 64;

double narrowEstimate(const Size& size) {
  return estimate(size, [](const std::string&) { return kTypicalWidth; });
}

/// How much else may be repeated.
struct Allowance {
  int times;
  double work;         // For each element,
  double workOfPairs;  // or where the value grows with a dim that none of its sources has.
};

Allowance allowanceOf(Variant variant) {
  switch (variant) {
    case Variant::Fast: return {1, 160, 160};
    case Variant::Only: return {3, 160, 640};
    case Variant::Lean: break;
  }
  return {16, 1 << 16, 1 << 16};
}

/// A product of two matrices over a dim may be a layer of any width.
double likelyWork(const Node& node) {
  constexpr double kWiderBy = 5;
  const bool mayBeLayer =
      node.op == Op::Matmul && node.result()->rank() == 2 && !node.operand(0)->shape().back().isConstant();
  return narrowEstimate(workOf(node)) * (mayBeLayer ? kWiderBy : 1);
}

}  // namespace

void RepeatLedger::add(const RowGroup& phase) {
  std::unordered_map<const Value*, Cone> cones;
  NodeSet seen;
  for (const Member& member : phase.members) {
    const Node& node = *member.node;
    if (!seen.insert(&node).second) continue;
    if (!anyIn(node.results, oversized_) || timesMade_[&node]++ == 0) {
      for (Value* operand : node.operands)
        if (cones.contains(operand)) weigh(operand, cones[operand]);
      continue;
    }
    Cone& cone = cones[node.result()] = {{repeats.nodes.emplace_back(&node)}, makesPairs(node)};
    for (const Value* operand : node.operands) {
      if (!cones.contains(operand)) continue;
      cone.nodes.insert(cones[operand].nodes.begin(), cones[operand].nodes.end());
      cone.isOfPairs |= cones[operand].isOfPairs;
    }
  }
  for (const Node* node : seen) keepComparisonExact(*node, seen);
}

/// Stores what is compared with an element that an earlier phase picked from it.
void RepeatLedger::keepComparisonExact(const Node& comparison, const NodeSet& phase) {
  const std::vector<const Value*> terms = comparedFloats(comparison);
  const auto isPickedEarlier = [&](const Value* term) {
    const Node* node = term->producer;
    if (!node || phase.contains(node) || !anyIn(node->operands, oversized_)) return false;
    return node->op == Op::Gather || takesExtreme(*node);
  };
  if (std::ranges::none_of(terms, isPickedEarlier)) return;
  for (const Value* term : terms) {
    ValueSet visited;
    if (mayRoundAnew(term, visited)) stored_.insert(term);
  }
}

/// Elementwise work gives the same bits however it is cut.
bool RepeatLedger::mayRoundAnew(const Value* value, ValueSet& visited) const {
  if (!oversized_.contains(value) || !visited.insert(value).second) return false;
  const Node& node = *value->producer;
  if (kindOf(node.op) == OpKind::Structured && node.op != Op::Gather && node.op != Op::Concat) return true;
  return std::ranges::any_of(node.operands,
                             [&](const Value* operand) { return mayRoundAnew(operand, visited); });
}

void RepeatLedger::weigh(Value* value, const Cone& cone) {
  double work = 0;
  for (const Node* node : cone.nodes) work += likelyWork(*node);
  const Allowance allowance = allowanceOf(variant_);
  const double most = timesMade_[value->producer] > 1 + allowance.times ? kNegligibleWork
                      : cone.isOfPairs                                  ? allowance.workOfPairs
                                                                        : allowance.work;
  if (work > most * narrowEstimate(elementCount(value->shape()))) {
    stored_.insert(value);
    repeats.wereCostly = true;
  }
  if (!isView(*value->producer) && std::ranges::count(repeats.notKept, value) == 0)
    repeats.notKept.push_back(value);
}

}  // namespace kiln::tiling
