#include "compiler/frontend/evaluator/switches/patterns.h"

#include <algorithm>
#include <cmath>

namespace kiln::frontend {
namespace {

using ir::Op;

/// Patterns are sought no deeper than this.
constexpr int kDeepest = 12;
/// A larger constant beside a divisor smooths the quotient, where a smaller one only keeps it finite.
constexpr double kLargestGuard = 1e-4;

const ir::Value* behindVariables(const ir::Value* value) {
  while (value->producerIf(Op::Variable)) value = value->producer->operand(0);
  return value;
}

bool areEqual(const ir::Value* a, const ir::Value* b) {
  a = behindVariables(a);
  b = behindVariables(b);
  if (a == b) return true;
  if (!a->producer || !b->producer || a->producer->op != b->producer->op) return false;
  const ir::Node &first = *a->producer, &second = *b->producer;
  if (first.op == Op::Constant) return first.attribute == second.attribute;
  return (isView(first) || first.op == Op::Cast) && first.attribute == second.attribute &&
         areEqual(first.operand(0), second.operand(0));
}

bool testsForNan(const ir::Node* node) {
  return node && (node->op == Op::Equal || node->op == Op::NotEqual) && node->operand(0) == node->operand(1);
}

/// Whether the node has the values of its first operand.
bool passesOn(const ir::Node& node) { return isView(node) || node.op == Op::Variable || node.op == Op::Cast; }

std::optional<double> numberIn(const ir::Value* value) {
  while (value->producer && passesOn(*value->producer)) value = value->producer->operand(0);
  const ir::Literal* literal = uniformConstant(value);
  return literal && isFloat(literal->dtype()) ? std::optional(literal->floatAt(0)) : std::nullopt;
}

/// It takes a product for a square if its factors come from one kind of operation, as in (x - a) * (x - a).
bool isSumOfSquares(const ir::Value* value, int depth) {
  const ir::Node* node = value->producer;
  if (numberIn(value)) return true;
  if (!node || depth == 0) return false;
  const auto isTerm = [&](const ir::Value* operand) { return isSumOfSquares(operand, depth - 1); };
  switch (node->op) {
    case Op::Pow: return numberIn(node->operand(1)) == 2;
    case Op::Add: return std::ranges::all_of(node->operands, isTerm);
    case Op::Reduce: return isTerm(node->operand(0));
    case Op::Mul:
    case Op::Matmul: {
      const ir::Value *a = behindVariables(behindViews(node->operand(0))),
                      *b = behindVariables(behindViews(node->operand(1)));
      return a == b || (a->producer && b->producer && a->producer->op == b->producer->op) ||
             std::ranges::all_of(node->operands, isTerm);
    }
    default: return passesOn(*node) && isTerm(node->operand(0));
  }
}

const ir::Node* absoluteFactor(const ir::Value* value, int depth) {
  const ir::Node* node = value->producer;
  if (!node || depth == 0) return nullptr;
  if (node->op == Op::Abs) return node;
  const auto isGuard = [](const ir::Value* operand) {
    return std::abs(numberIn(operand).value_or(1)) < kLargestGuard;
  };
  const bool isGuarded =
      (node->op == Op::Add || node->op == Op::Maximum) && std::ranges::any_of(node->operands, isGuard);
  if (!passesOn(*node) && node->op != Op::Mul && !isGuarded) return nullptr;
  for (const ir::Value* operand : node->operands)
    if (const ir::Node* found = absoluteFactor(operand, depth - 1)) return found;
  return nullptr;
}

}  // namespace

bool mayJump(const ir::Node& node) {
  if (node.operands.empty() || !isFloat(node.operand(0)->dtype())) return false;
  switch (node.op) {
    case Op::Less:
    case Op::LessEqual:
    case Op::Sign:
    case Op::Floor:
    case Op::Ceil:
    case Op::Round:
    case Op::FloorDiv:
    case Op::Mod:
    case Op::Arctan2:
    case Op::Argsort:
    case Op::ArgTopK:
    case Op::WindowArgmax:
    case Op::DetSign: return true;
    case Op::Equal:
    case Op::NotEqual: return !testsForNan(&node);
    case Op::Cast: return !isFloat(node.result()->dtype());
    default: return false;
  }
}

bool isExtreme(const ir::Node& node) {
  if (node.operands.empty() || !isFloat(node.operand(0)->dtype())) return false;
  const auto* reduction = std::get_if<ir::Reduction>(&node.attribute);
  if (node.op != Op::Reduce) return node.op == Op::Abs || node.op == Op::Maximum || node.op == Op::Minimum;
  return reduction->combiner == ir::Combiner::Max || reduction->combiner == ir::Combiner::Min;
}

bool picksExtreme(const ir::Node& node) {
  const ir::Node* test = node.op == Op::Select ? node.operand(0)->producer : nullptr;
  if (test && test->op == Op::BitOr && testsForNan(behindViews(test->operand(1))->producer))
    test = test->operand(0)->producer;
  if (!test || !isComparison(test->op)) return false;
  const auto picks = [&](int then, int otherwise) {
    return areEqual(node.operand(1), test->operand(then)) &&
           areEqual(node.operand(2), test->operand(otherwise));
  };
  return picks(0, 1) || picks(1, 0);
}

bool isLength(const ir::Node& node) {
  if (node.op == Op::Norm || node.op == Op::Hypot) return true;
  const auto isWhole = [](std::optional<double> power) { return power && *power == std::floor(*power); };
  const bool isRoot = node.op == Op::Sqrt || (node.op == Op::Pow && !isWhole(numberIn(node.operand(1))));
  return isRoot && isFloat(node.result()->dtype()) && isSumOfSquares(node.operand(0), kDeepest);
}

const ir::Node* absoluteDivisor(const ir::Node& node) {
  return node.op == Op::Div ? absoluteFactor(node.operand(1), kDeepest) : nullptr;
}

}  // namespace kiln::frontend
