#include <algorithm>

#include "compiler/interpreter/evaluate.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Larger constants cost more to compile and to load than to compute.
constexpr int64_t kMostFoldedElements = 256;
/// Only arithmetic this shallow, on constants this small, is followed to find an index's range.
constexpr int kRangeDepth = 4;
constexpr int64_t kLargestOffset = int64_t{1} << 40;

bool isUniform(const Literal& literal) {
  const auto bytes = literal.bytes();
  return !bytes.empty() && std::equal(bytes.begin() + bytesOf(literal.dtype()), bytes.end(), bytes.begin());
}

Literal firstElement(const Literal& literal) {
  Literal first(literal.dtype());
  std::copy_n(literal.bytes().begin(), bytesOf(literal.dtype()), first.mutableBytes().begin());
  return first;
}

/// Positions and broadcasts stay as they are, but count as known to the operations that use them.
bool isKnown(const Value* value) {
  const Node* node = value->producer;
  if (!node || !hasAtMost(value->shape(), kMostFoldedElements)) return false;
  return node->op == Op::Constant || node->op == Op::Iota ||
         (node->op == Op::Broadcast && isKnown(node->operand(0)));
}

Literal evaluate(const Node& node) {
  interpreter::Literals operands;
  for (const Value* operand : node.operands) operands.push_back(evaluate(*operand->producer));
  return interpreter::evaluate(node, operands).front();
}

struct Range {
  Size least;
  Size most;
};

std::optional<Range> rangeOf(const Value* value, const IndexLimits& limits, int depth) {
  if (const auto limit = limits.find(value); limit != limits.end()) return Range{0, limit->second - 1};
  if (const auto size = knownSize(value)) {
    const bool isModest = size->constantTerm() > -kLargestOffset && size->constantTerm() < kLargestOffset;
    return isModest ? std::optional(Range{*size, *size}) : std::nullopt;
  }
  const Node* node = value->producer;
  if (!node || depth == 0) return std::nullopt;
  if (node->op == Op::Iota) return Range{0, value->shape()[node->get<IotaAxis>().axis] - 1};
  if (kindOf(node->op) == OpKind::View) return rangeOf(node->operand(0), limits, depth - 1);
  if (node->op != Op::Add && node->op != Op::Sub) return std::nullopt;
  const auto a = rangeOf(node->operand(0), limits, depth - 1);
  const auto b = rangeOf(node->operand(1), limits, depth - 1);
  if (!a || !b) return std::nullopt;
  if (node->op == Op::Add) return Range{a->least + b->least, a->most + b->most};
  return Range{a->least - b->most, a->most - b->least};
}

}  // namespace

Value* foldConstants(Builder& builder, const Node& node) {
  const Type& type = node.result()->type;
  if (node.op == Op::Constant) {
    const auto& literal = node.get<Literal>();
    if (type.rank() == 0 || !isUniform(literal)) return nullptr;
    return builder.broadcast(builder.constant(firstElement(literal)), type.shape);
  }
  if (node.op == Op::SizeValue && node.get<Size>().isConstant()) return builder.sizeValue(node.get<Size>());
  if (node.op == Op::Broadcast || node.op == Op::Pack || kindOf(node.op) == OpKind::Source) return nullptr;
  if (std::find(type.shape.begin(), type.shape.end(), Size(0)) != type.shape.end())
    return builder.zeros(type);
  if (!hasAtMost(type.shape, kMostFoldedElements) ||
      !std::all_of(node.operands.begin(), node.operands.end(), isKnown) || !statesOnlyConstantSizes(node) ||
      reliesOnRequirements(node)) {
    return nullptr;
  }
  return builder.constant(evaluate(node));
}

Value* foldIndexComparison(Builder& builder, const Node& node, const IndexLimits& limits) {
  if ((node.op != Op::Less && node.op != Op::LessEqual) || node.operand(0)->dtype() != DType::I64)
    return nullptr;
  const auto a = rangeOf(node.operand(0), limits, kRangeDepth);
  const auto b = rangeOf(node.operand(1), limits, kRangeDepth);
  if (!a || !b) return nullptr;
  const int gap = node.op == Op::Less ? 1 : 0;
  if (provablyAtMost(a->most + gap, b->least)) return builder.filled(node.result()->type, 1);
  if (provablyAtMost(b->most + (1 - gap), a->least)) return builder.filled(node.result()->type, 0);
  return nullptr;
}

}  // namespace kiln::passes
