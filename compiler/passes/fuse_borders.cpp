#include "compiler/passes/fuse_borders.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/parent_regions.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"
#include "compiler/passes/simplify.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

/// A value that is put together from more parts is stored.
constexpr int kMostParts = 8;

bool isPlain(const Window& window) {
  return std::ranges::all_of(window.steps, [](int64_t step) { return step == 1; });
}

/// Finds the values with borders that only sweeps read, and the slices of those.
class BorderFinder {
 public:
  BorderFinder(const Function& function, const Thresholds& thresholds) : thresholds_(thresholds) {
    const Uses uses(*function.body);
    const ParentRegions parents(*function.body);
    std::vector<const Node*> nodes;
    forEachNode(*function.body, [&](const Node& node) { nodes.push_back(&node); });
    for (const Node* node : std::views::reverse(nodes)) {
      const bool isSlice = node->op == Op::Slice && isPlain(node->get<Window>());
      if (!isSlice && !hasBorder(*node)) continue;
      // A loop would choose again at every step.
      const auto readsThrough = [&](const Node* user) {
        return user && parents.of(*user) == parents.of(*node) &&
               (kindOf(user->op) == OpKind::Elementwise || user->op == Op::Reduce ||
                parts_.contains(user->result()));
      };
      if (std::ranges::all_of(uses.of(node->result()), readsThrough)) parts_[node->result()] = 0;
    }
    for (const Node* node : nodes) {
      if (node->results.size() != 1 || !parts_.contains(node->result())) continue;
      int parts = 0;
      for (const Value* operand : node->operands) parts += isFused(operand) ? parts_.at(operand) : 1;
      parts_[node->result()] = parts;
      if (parts == 1 || parts > kMostParts) parts_.erase(node->result());
    }
  }

  bool isFused(const Value* value) const { return parts_.contains(value); }

 private:
  bool isThin(const Size& border) const { return provablyAtMost(border, thresholds_.widestBorder); }

  /// Short axes are better off in registers, or by components.
  bool isBordered(const Size& whole, const Size& part) const {
    return whole == part || (isThin(whole - part) && !provablyAtMost(whole, thresholds_.longestShortAxis));
  }

  bool hasBorder(const Node& node) const {
    if (node.op != Op::Concat && node.op != Op::Update) return false;
    const Shape& shape = node.result()->shape();
    if (hasAtMost(shape, thresholds_.maxRegisterElements)) return false;
    const auto fillsIt = [&](const Value* part) {
      return std::ranges::equal(shape, part->shape(),
                                [&](const Size& a, const Size& b) { return isBordered(a, b); });
    };
    if (node.op == Op::Concat) return std::ranges::any_of(node.operands, fillsIt);
    // To set most of a tensor in place is no more work.
    const auto& [window, write] = node.get<WindowWrite>();
    return fillsIt(node.operand(1)) && isPlain(window) &&
           (write == Write::Add || uniformConstant(node.operand(0)));
  }

  const Thresholds& thresholds_;
  std::unordered_map<const Value*, int> parts_;
};

/// Builds the elements of a value in a window of one shape. Where that leaves the value, they may be
/// anything.
class WindowReader {
 public:
  WindowReader(Builder& builder, const BorderFinder& finder, const Shape& shape)
      : builder_(builder), finder_(finder), shape_(shape) {}

  Value* read(Value* value, const Shape& starts) {
    if (const Literal* constant = uniformConstant(value))
      return builder_.broadcast(builder_.constant(constant->reshaped({})), shape_);
    if (!finder_.isFused(value)) return readStored(value, starts);
    const Node& node = *value->producer;
    if (node.op == Op::Slice) return read(node.operand(0), moved(starts, node.get<Window>().starts, 1));
    if (node.op == Op::Update) {
      const auto& [window, write] = node.get<WindowWrite>();
      const Shape inPart = moved(starts, window.starts, -1);
      Value *old = read(node.operand(0), starts), *part = read(node.operand(1), inPart);
      if (write == Write::Add)
        part = builder_.add(part->dtype() == DType::Bool ? Op::BitOr : Op::Add, {old, part});
      Value* isInside = builder_.filled({DType::Bool, shape_}, 1);
      for (size_t axis = 0; axis < shape_.size(); ++axis) {
        if (spans(window, value->shape(), axis)) continue;
        const Expr place = placeAlong(axis, inPart[axis]);
        isInside = (place.with(isInside) & lessEqual(0, place) & less(place, everywhere(window.shape[axis])))
                       .value();
      }
      return builder_.select(isInside, part, old);
    }

    const int axis = node.get<Along>().axis;
    Shape inPart = starts;
    Value* joined = nullptr;
    for (Value* operand : node.operands) {
      Value* part = read(operand, inPart);
      joined =
          joined ? builder_.select(lessEqual(0, placeAlong(axis, inPart[axis])).value(), part, joined) : part;
      inPart[axis] = inPart[axis] - operand->shape()[axis];
    }
    return joined;
  }

 private:
  static Shape moved(Shape starts, const Shape& distances, int sign) {
    for (size_t axis = 0; axis < starts.size(); ++axis) starts[axis] += distances[axis] * sign;
    return starts;
  }

  Expr everywhere(const Size& size) {
    return {builder_, builder_.broadcast(builder_.sizeValue(size), shape_)};
  }
  Expr placeAlong(int axis, const Size& start) {
    return Expr(builder_, builder_.iota(shape_, axis)) + everywhere(start);
  }

  Value* readStored(Value* value, const Shape& starts) {
    const auto fits = [&](int axis) {
      return provablyAtMost(0, starts[axis]) &&
             provablyAtMost(starts[axis] + shape_[axis], value->shape()[axis]);
    };
    const Axes axes = axisRange(0, shape_.size());
    if (std::ranges::all_of(axes, fits))
      return builder_.slice(value, {starts, std::vector<int64_t>(axes.size(), 1), shape_});
    Values operands{value};
    for (const int axis : axes) operands.push_back(placeAlong(axis, starts[axis]).value());
    return builder_.add(Op::Gather, std::move(operands));
  }

  Builder& builder_;
  const BorderFinder& finder_;
  const Shape& shape_;
};

}  // namespace

void fuseBorders(Function& function, const Target& target) {
  const BorderFinder finder(function, target.thresholds);
  bool hasChanged = false;
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    if (kindOf(node.op) != OpKind::Elementwise && node.op != Op::Reduce) return nullptr;
    Values operands = node.operands;
    for (Value*& operand : operands) {
      if (finder.isFused(operand))
        operand = WindowReader(builder, finder, operand->shape()).read(operand, Shape(operand->rank()));
    }
    if (operands == node.operands) return nullptr;
    hasChanged = true;
    return rebuild(builder, node, std::move(operands));
  });
  if (hasChanged) simplify(function);
}

}  // namespace kiln::passes
