#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

int indexIn(const Axes& axes, int axis) { return std::find(axes.begin(), axes.end(), axis) - axes.begin(); }
bool contains(const Axes& axes, int axis) { return indexIn(axes, axis) < axes.size(); }

/// The axes of `target` that a broadcast's operand keeps after a reshape to it, unless the reshape mixes kept
/// and repeated axes.
std::optional<Axes> keptAfterReshape(const Broadcasting& broadcast, const Shape& target) {
  std::vector<std::pair<bool, Size>> runs;  // Whether they are kept, and their element counts.
  for (const int axis : longAxes(broadcast.shape)) {
    const bool kept = contains(broadcast.axes, axis);
    if (runs.empty() || runs.back().first != kept) runs.emplace_back(kept, 1);
    runs.back().second *= broadcast.shape[axis];
  }
  Axes kept;
  auto run = runs.begin();
  Size covered = 1;
  for (const int axis : longAxes(target)) {
    if (run == runs.end()) return std::nullopt;
    if (run->first) kept.push_back(axis);
    covered *= target[axis];
    if (covered == run->second) {
      ++run;
      covered = 1;
    }
  }
  return run == runs.end() ? std::optional(kept) : std::nullopt;
}

/// A broadcast keeps no axis of size 1, and repeats along a longer one unless its operand is a scalar.
Value* simplifyBroadcast(Builder& builder, Value* x, const Broadcasting& form) {
  if (x->shape() == form.shape) return x;
  if (const Node* inner = x->producerIf(Op::Broadcast)) {
    Axes axes = inner->get<Broadcasting>().axes;
    for (int& axis : axes) axis = form.axes[axis];
    return builder.broadcast(inner->operand(0), form.shape, std::move(axes));
  }
  if (x->rank() == 0) return nullptr;
  if (squeezed(x->shape()) == squeezed(form.shape)) return builder.reshape(x, form.shape);
  Axes kept = form.axes;
  if (std::erase_if(kept, [&](int axis) { return form.shape[axis] == 1; }) == 0) return nullptr;
  return builder.broadcast(builder.reshape(x, squeezed(x->shape())), form.shape, std::move(kept));
}

Value* simplifyTranspose(Builder& builder, Value* x, const Axes& axes) {
  const Shape shape = sizesAt(x->shape(), axes);
  Axes moved = axes;
  std::erase_if(moved, [&](int axis) { return x->shape()[axis] == 1; });
  if (std::is_sorted(moved.begin(), moved.end())) return builder.reshape(x, shape);
  const Node* inner = x->producer;
  if (!inner) return nullptr;
  switch (inner->op) {
    case Op::Transpose: {
      Axes composed = axes;
      for (int& axis : composed) axis = inner->get<Axes>()[axis];
      return builder.transpose(inner->operand(0), std::move(composed));
    }
    case Op::Broadcast: {
      const Axes& kept = inner->get<Broadcasting>().axes;
      Axes order;
      Axes places;
      for (size_t place = 0; place < axes.size(); ++place) {
        if (!contains(kept, axes[place])) continue;
        order.push_back(indexIn(kept, axes[place]));
        places.push_back(place);
      }
      return builder.broadcast(builder.transpose(inner->operand(0), std::move(order)), shape,
                               std::move(places));
    }
    case Op::Neg: return builder.add(Op::Neg, {builder.transpose(inner->operand(0), axes)});
    default: return nullptr;
  }
}

Value* simplifyReshape(Builder& builder, Value* x, const Shape& shape) {
  if (x->shape() == shape) return x;
  if (x->rank() == 0) return builder.broadcast(x, shape);
  if (const Node* inner = x->producerIf(Op::Reshape)) return builder.reshape(inner->operand(0), shape);
  if (const Node* inner = x->producerIf(Op::Broadcast)) {
    if (inner->operand(0)->rank() == 0) return builder.broadcast(inner->operand(0), shape);
    if (const auto kept = keptAfterReshape(inner->get<Broadcasting>(), shape)) {
      return builder.broadcast(builder.reshape(inner->operand(0), sizesAt(shape, *kept)), shape, *kept);
    }
  }
  return nullptr;
}

Window windowAt(const Window& window, const Axes& axes) {
  Window part{sizesAt(window.starts, axes), {}, sizesAt(window.shape, axes)};
  for (const int axis : axes) part.steps.push_back(window.steps[axis]);
  return part;
}

Value* sliceOfConcat(Builder& builder, const Node& concat, Window window) {
  const int axis = concat.get<Along>().axis;
  if (window.steps[axis] != 1 && window.shape[axis] != 1) return nullptr;
  Size& start = window.starts[axis];
  for (Value* part : concat.operands) {
    if (!provablyAtMost(0, start)) break;
    const Size& length = part->shape()[axis];
    if (provablyAtMost(start + window.shape[axis], length)) return builder.slice(part, std::move(window));
    start = start - length;
  }
  return nullptr;
}

/// Each slice searches the parts, so more than this many would take quadratic time.
constexpr size_t kMostPartsToSearch = 64;

Value* simplifySlice(Builder& builder, Value* x, const Window& window) {
  const Axes axes = axisRange(0, x->rank());
  if (std::all_of(axes.begin(), axes.end(), [&](int axis) { return spans(window, x->shape(), axis); }))
    return x;
  const Node* inner = x->producer;
  if (!inner) return nullptr;
  switch (inner->op) {
    case Op::Slice: {
      Window composed = inner->get<Window>();
      for (const int axis : axes) {
        composed.starts[axis] += window.starts[axis] * composed.steps[axis];
        composed.steps[axis] = window.shape[axis] == 1 ? 1 : composed.steps[axis] * window.steps[axis];
      }
      composed.shape = window.shape;
      return builder.slice(inner->operand(0), std::move(composed));
    }
    case Op::Broadcast: {
      const Axes& kept = inner->get<Broadcasting>().axes;
      return builder.broadcast(builder.slice(inner->operand(0), windowAt(window, kept)), window.shape, kept);
    }
    case Op::Transpose: {
      const Axes& order = inner->get<Axes>();
      return builder.transpose(builder.slice(inner->operand(0), windowAt(window, inverted(order))), order);
    }
    case Op::Reshape: {
      Value* source = inner->operand(0);
      const Axes kept = longAxes(x->shape());
      if (source->shape() != squeezed(x->shape()) ||
          elementCount(window.shape) != elementCount(sizesAt(window.shape, kept))) {
        return nullptr;
      }
      return builder.reshape(builder.slice(source, windowAt(window, kept)), window.shape);
    }
    case Op::Concat:
      return inner->operands.size() <= kMostPartsToSearch ? sliceOfConcat(builder, *inner, window) : nullptr;
    case Op::Update:
      return inner->get<WindowWrite>() == WindowWrite{window, Write::Set} ? inner->operand(1) : nullptr;
    default: return nullptr;
  }
}

Value* sinkBroadcasts(Builder& builder, const Node& node) {
  const Shape& shape = node.result()->shape();
  Axes used;
  for (const Value* operand : node.operands) {
    const Node* broadcast = operand->producerIf(Op::Broadcast);
    if (!broadcast) return nullptr;
    const Axes& kept = broadcast->get<Broadcasting>().axes;
    used.insert(used.end(), kept.begin(), kept.end());
  }
  used = otherAxes(otherAxes(used, shape.size()), shape.size());
  if (used.size() == shape.size()) return nullptr;
  Values operands = node.operands;
  for (Value*& operand : operands) {
    Axes kept = operand->producer->get<Broadcasting>().axes;
    for (int& axis : kept) axis = indexIn(used, axis);
    operand = builder.broadcast(operand->producer->operand(0), sizesAt(shape, used), std::move(kept));
  }
  return builder.broadcast(rebuild(builder, node, std::move(operands)), shape, used);
}

/// Works in a shape of lower rank, if that takes no view that is not there already.
Value* workInShape(Builder& builder, const Node& node, const Shape& shape) {
  const bool onlySqueezes = shape == squeezed(node.result()->shape());
  const auto takesShape = [&](const Value* operand) {
    if (const Node* reshape = operand->producerIf(Op::Reshape)) {
      // Positions cost nothing in any shape, and work on them in the user's can be tiled along its axes.
      return onlySqueezes ||
             (squeezed(reshape->operand(0)->shape()) == shape && !reshape->operand(0)->producerIf(Op::Iota));
    }
    const Node* broadcast = operand->producerIf(Op::Broadcast);
    if (broadcast) return keptAfterReshape(broadcast->get<Broadcasting>(), shape).has_value();
    return onlySqueezes && (operand->producerIf(Op::Constant) || operand->producerIf(Op::Slice));
  };
  if (shape.size() >= node.result()->rank() ||
      !std::all_of(node.operands.begin(), node.operands.end(), takesShape)) {
    return nullptr;
  }
  Values operands = node.operands;
  for (Value*& operand : operands) operand = builder.reshape(operand, shape);
  return builder.reshape(rebuild(builder, node, std::move(operands)), node.result()->shape());
}

}  // namespace

Value* sinkViews(Builder& builder, const Node& node) {
  if (Value* sunk = sinkBroadcasts(builder, node)) return sunk;
  for (const Value* operand : node.operands) {
    const Node* reshape = operand->producerIf(Op::Reshape);
    if (Value* sunk = reshape ? workInShape(builder, node, squeezed(reshape->operand(0)->shape())) : nullptr)
      return sunk;
  }
  return workInShape(builder, node, squeezed(node.result()->shape()));
}

Value* simplifyView(Builder& builder, const Node& node) {
  Value* x = node.operand(0);
  switch (node.op) {
    case Op::Broadcast: return simplifyBroadcast(builder, x, node.get<Broadcasting>());
    case Op::Transpose: return simplifyTranspose(builder, x, node.get<Axes>());
    case Op::Reshape: return simplifyReshape(builder, x, node.get<Shape>());
    default: return simplifySlice(builder, x, node.get<Window>());
  }
}

}  // namespace kiln::passes
