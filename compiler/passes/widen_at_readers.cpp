#include "compiler/passes/widen_at_readers.h"

#include <algorithm>

#include "compiler/analysis/parent_regions.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/expr.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Enough for a cast, a zero point and a scale.
constexpr int kLongestWidening = 3;

bool isWideningCast(const Node& node) {
  return node.op == Op::Cast && bytesOf(node.result()->dtype()) > bytesOf(node.operand(0)->dtype());
}

/// Whether a value is a widening cast, or light arithmetic on one and on broadcasts.
bool isWidened(const Value* value, int depth = kLongestWidening) {
  const Node* node = value->producer;
  if (!node || depth == 0 || kindOf(node->op) != OpKind::Elementwise) return false;
  if (node->op == Op::Cast) return isWideningCast(*node);
  Values whole = node->operands;
  std::erase_if(whole, [](const Value* operand) { return operand->producerIf(Op::Broadcast); });
  return infoOf(node->op).cost <= infoOf(Op::Div).cost && whole.size() == 1 && isWidened(whole[0], depth - 1);
}

/// The formula of a widened value again, on what `pick` takes from its source and from each broadcast.
Value* widenedPart(Builder& builder, Value* value, const std::function<Value*(Value*)>& pick,
                   const Shape& shape) {
  const Node& node = *value->producer;
  if (node.op == Op::Broadcast)
    return node.operand(0)->rank() == 0 ? builder.broadcast(node.operand(0), shape) : pick(value);
  Values operands = node.operands;
  for (Value*& operand : operands)
    operand = node.op == Op::Cast ? pick(operand) : widenedPart(builder, operand, pick, shape);
  return rebuild(builder, node, std::move(operands));
}

class Widener {
 public:
  explicit Widener(Region& body) : uses_(body), parents_(body) {}

  Value* rewrite(Builder& builder, const Node& reader) const {
    if (reader.op == Op::Gather) return gatherNarrow(builder, reader);
    if (reader.op != Op::Reduce && (kindOf(reader.op) != OpKind::Elementwise || isWidened(reader.result())))
      return nullptr;
    Values operands = reader.operands;
    for (Value*& operand : operands) operand = ownCopy(builder, reader, operand);
    return operands == reader.operands ? nullptr : rebuild(builder, reader, std::move(operands));
  }

 private:
  /// A value as views of another that repeat no element.
  struct Viewed {
    explicit Viewed(Value* value) : base(value) {
      for (; base->producerIf(Op::Slice) || base->producerIf(Op::Transpose);
           base = base->producer->operand(0))
        views.insert(views.begin(), base->producer);
    }

    Value* appliedTo(Builder& builder, Value* other) const {
      for (const Node* view : views) other = rebuildOn(builder, *view, other);
      return other;
    }

    Value* base;
    std::vector<const Node*> views;
  };

  bool isShared(const Value* widened) const {
    const auto isSharedOperand = [&](const Value* operand) {
      return isWidened(operand) && isShared(operand);
    };
    return uses_.of(widened).size() > 1 ||
           (widened->producer->op != Op::Cast &&
            std::ranges::any_of(widened->producer->operands, isSharedOperand));
  }

  Value* ownCopy(Builder& builder, const Node& reader, Value* operand) const {
    const Viewed viewed(operand);
    if (!isWidened(viewed.base)) return operand;
    // A loop that reads all of it at each step would repeat the arithmetic.
    const bool isPart = std::ranges::count(viewed.views, Op::Slice, &Node::op) > 0;
    if (!isPart && (!isShared(viewed.base) || parents_.of(*viewed.base->producer) != parents_.of(reader)))
      return operand;
    const auto pick = [&](Value* whole) { return viewed.appliedTo(builder, whole); };
    return widenedPart(builder, viewed.base, pick, operand->shape());
  }

  static Value* gatherNarrow(Builder& builder, const Node& gather) {
    Value* table = gather.operand(0);
    const Viewed viewed(table);
    const Shape& shape = gather.result()->shape();
    if (!isWidened(viewed.base) || provablyAtMost(elementCount(table->shape()), elementCount(shape)))
      return nullptr;
    const auto pick = [&](Value* whole) {
      return rebuildOn(builder, gather, viewed.appliedTo(builder, whole));
    };
    Value* part = widenedPart(builder, viewed.base, pick, shape);
    if (viewed.base->producerIf(Op::Cast)) return part;
    // An index outside the table reads zero, which the arithmetic may have changed.
    for (size_t axis = 0; axis + 1 < gather.operands.size(); ++axis) {
      const Expr place(builder, gather.operand(axis + 1));
      const Expr size =
          place.with(builder.broadcast(builder.sizeValue(table->shape()[axis]), place->shape()));
      part =
          builder.select((lessEqual(0, place) & less(place, size)).value(), part, builder.zeros(part->type));
    }
    return part;
  }

  analysis::Uses uses_;
  analysis::ParentRegions parents_;
};

}  // namespace

void widenAtReaders(Function& function) {
  const Widener widener(*function.body);
  bool hasChanged = false;
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    Value* rewritten = widener.rewrite(builder, node);
    hasChanged |= rewritten != nullptr;
    return rewritten;
  });
  if (hasChanged) removeDeadCode(function);
}

}  // namespace kiln::passes
