#include "compiler/analysis/comparisons.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace kiln::analysis {
namespace {

using namespace ir;

constexpr int kDeepestTerm = 4;

void collectTerms(const Value* value, int depth, std::vector<const Value*>& terms) {
  if (uniformConstant(value) || !isFloat(value->dtype())) return;
  value = behindViews(value);
  const Node* node = value->producer;
  if (std::ranges::count(terms, value) == 0) terms.push_back(value);
  const bool isTransparent =
      node && (node->op == Op::Sub || node->op == Op::Neg || node->op == Op::Abs || node->op == Op::Cast);
  if (!isTransparent || depth == kDeepestTerm) return;
  // x - x only tests whether x is finite.
  if (node->op == Op::Sub && node->operand(0) == node->operand(1)) return;
  for (const Value* operand : node->operands) collectTerms(operand, depth + 1, terms);
}

}  // namespace

std::vector<const Value*> comparedFloats(const Node& node) {
  if (!isComparison(node.op)) return {};
  std::vector<const Value*> terms;
  for (const Value* operand : node.operands) collectTerms(operand, 0, terms);
  return terms.size() > 1 ? terms : std::vector<const Value*>{};
}

bool takesExtreme(const Node& node) {
  const auto* reduction = std::get_if<Reduction>(&node.attribute);
  return reduction && isFloat(node.result()->dtype()) &&
         (reduction->combiner == Combiner::Max || reduction->combiner == Combiner::Min);
}

}  // namespace kiln::analysis
