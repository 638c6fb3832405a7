#include "compiler/passes/components/components.h"

#include <algorithm>

#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

using Position = std::vector<int64_t>;

template <class Item>
std::vector<Item> firstOf(const std::vector<Item>& items, size_t count) {
  return {items.begin(), items.begin() + count};
}

template <class Item>
std::vector<Item> lastOf(const std::vector<Item>& items, size_t count) {
  return {items.end() - count, items.end()};
}

int64_t flatten(const Position& position, const Shape& shape) {
  int64_t index = 0;
  for (size_t i = 0; i < position.size(); ++i) index = index * shape[i].constantTerm() + position[i];
  return index;
}

Position unflatten(int64_t index, const Shape& shape) {
  Position position(shape.size());
  for (int i = shape.size() - 1; i >= 0; --i) {
    position[i] = index % shape[i].constantTerm();
    index /= shape[i].constantTerm();
  }
  return position;
}

const Window& windowOf(const Node& node) {
  return node.op == Op::Slice ? node.get<Window>() : node.get<WindowWrite>().window;
}

Window leadingPart(const Window& window, int rank) {
  return {firstOf(window.starts, rank), firstOf(window.steps, rank), firstOf(window.shape, rank)};
}

}  // namespace

int ShortAxes::firstOf(const Value* value) const {
  const Shape& shape = value->shape();
  int first = shape.size();
  while (first > 0 && shape[first - 1] != 0 && hasAtMost({shape[first - 1]}, thresholds_.longestShortAxis))
    --first;
  const bool hasRows = !hasAtMost(passes::firstOf(shape, first), thresholds_.longestShortAxis);
  return hasRows && hasAtMost(lastOf(shape, shape.size() - first), thresholds_.mostComponents) ? first
                                                                                               : shape.size();
}

Shape ShortAxes::longShape(const Value* value) const {
  return passes::firstOf(value->shape(), firstOf(value));
}
Shape ShortAxes::shortShape(const Value* value) const {
  return lastOf(value->shape(), value->rank() - firstOf(value));
}

bool ShortAxes::splits(const Node& node) const {
  if (node.results.size() != 1 || !node.regions.empty()) return false;
  const Value* result = node.result();
  if (node.op == Op::Iota || node.op == Op::Broadcast || kindOf(node.op) == OpKind::Elementwise)
    return has(result);
  if (node.operands.empty() || !has(node.operand(0))) return false;
  const int first = firstOf(node.operand(0));
  const auto isAlike = [&](const Value* value) { return firstOf(value) == first; };
  switch (node.op) {
    case Op::Reshape: return elementCount(longShape(result)) == elementCount(longShape(node.operand(0)));
    case Op::Transpose:
      return isAlike(result) && std::ranges::all_of(passes::firstOf(node.get<Axes>(), first),
                                                    [&](int axis) { return axis < first; });
    case Op::Concat:
      return isAlike(result) && std::ranges::all_of(node.operands, isAlike) &&
             node.get<Along>().axis >= first;
    case Op::Update:
      if (leadingPart(windowOf(node), first) != Window::whole(longShape(result)) || !isAlike(node.operand(1)))
        return false;
      [[fallthrough]];
    case Op::Slice:
      return isAlike(result) &&
             std::ranges::all_of(lastOf(windowOf(node).starts, result->rank() - first), &Size::isConstant);
    case Op::Reduce: {
      const Axes& axes = node.get<Reduction>().axes;
      const int keptLong = first - std::ranges::count_if(axes, [&](int axis) { return axis < first; });
      return keptLong == 0 || firstOf(result) == keptLong;
    }
    default: return false;
  }
}

Value* Components::split(Builder& builder, const Node& node) {
  const Value* result = node.result();
  // What is left of a reduction over all the long axes is short.
  const bool isAllShort =
      node.op == Op::Reduce &&
      std::ranges::includes(node.get<Reduction>().axes, axisRange(0, axes_.firstOf(node.operand(0))));
  const Shape shape = isAllShort ? result->shape() : axes_.shortShape(result);
  Values components;
  for (int64_t i = 0; i < elementCount(shape).constantTerm(); ++i) {
    Value* component = components.emplace_back(compute(builder, node, unflatten(i, shape)));
    if (component->name.empty()) component->name = result->name;
  }
  return join(builder, components, result->shape());
}

Values Components::of(Builder& builder, Value* value) {
  Values components;
  for (int64_t i = 0; i < axes_.count(value); ++i)
    components.push_back(at(builder, value, unflatten(i, axes_.shortShape(value))));
  return components;
}

Value* Components::join(Builder& builder, const Values& components, const Shape& shape) {
  if (components.front()->shape() == shape) return components.front();
  Shape column = components.front()->shape();
  column.emplace_back(1);
  Values columns;
  for (Value* component : components) columns.push_back(builder.reshape(component, column));
  Value* joined =
      builder.reshape(builder.add(Op::Concat, std::move(columns), Along{components.front()->rank()}), shape);
  if (components.front()->rank() == axes_.firstOf(joined)) known_[joined] = components;
  return joined;
}

Value* Components::at(Builder& builder, Value* value, const Position& position) {
  if (position.empty()) return value;
  const int rank = value->rank() - position.size();
  if (rank == axes_.firstOf(value)) {
    if (const auto found = known_.find(value); found != known_.end())
      return found->second[flatten(position, axes_.shortShape(value))];
    const Node* node = value->producer;
    if (node && (isView(*node) || node->op == Op::Iota) && axes_.splits(*node))
      return compute(builder, *node, position);
  }
  Window window = Window::whole(value->shape());
  for (size_t i = 0; i < position.size(); ++i) {
    window.starts[rank + i] = position[i];
    window.shape[rank + i] = 1;
  }
  return builder.reshape(builder.slice(value, std::move(window)), firstOf(value->shape(), rank));
}

Value* Components::compute(Builder& builder, const Node& node, const Position& position) {
  const int rank = node.result()->rank() - position.size();
  const Shape shape = firstOf(node.result()->shape(), rank);
  Position source = position;
  switch (node.op) {
    case Op::Broadcast: return broadcast(builder, node, position);
    case Op::Reduce: return reduce(builder, node, position);
    case Op::Update: return update(builder, node, position);
    case Op::Iota: {
      const int axis = node.get<IotaAxis>().axis;
      return axis < rank ? builder.iota(shape, axis)
                         : builder.filled({DType::I64, shape}, position[axis - rank]);
    }
    case Op::Reshape:
      source =
          unflatten(flatten(position, axes_.shortShape(node.result())), axes_.shortShape(node.operand(0)));
      return builder.reshape(at(builder, node.operand(0), source), shape);
    case Op::Transpose:
      for (size_t i = 0; i < position.size(); ++i) source[node.get<Axes>()[rank + i] - rank] = position[i];
      return builder.transpose(at(builder, node.operand(0), source), firstOf(node.get<Axes>(), rank));
    case Op::Slice: {
      const Window& window = node.get<Window>();
      for (size_t i = 0; i < position.size(); ++i)
        source[i] = window.starts[rank + i].constantTerm() + position[i] * window.steps[rank + i];
      return builder.slice(at(builder, node.operand(0), source), leadingPart(window, rank));
    }
    case Op::Concat: {
      const int axis = node.get<Along>().axis;
      auto part = node.operands.begin();
      for (int64_t& place = source[axis - rank]; place >= (*part)->shape()[axis].constantTerm(); ++part)
        place -= (*part)->shape()[axis].constantTerm();
      return at(builder, *part, source);
    }
    default: break;
  }
  Values operands = node.operands;
  for (Value*& operand : operands) operand = at(builder, operand, position);
  return rebuild(builder, node, std::move(operands));
}

Value* Components::broadcast(Builder& builder, const Node& node, const Position& position) {
  const int rank = node.result()->rank() - position.size();
  Axes kept;
  Position source;
  for (const int axis : node.get<Broadcasting>().axes)
    axis < rank ? kept.push_back(axis) : source.push_back(position[axis - rank]);
  const bool repeatsRows = std::ssize(kept) < rank && !kept.empty() && kept.back() == rank - 1;
  Value* operand = node.operand(0);
  return builder.broadcast(repeatsRows ? denseAt(builder, operand, source) : at(builder, operand, source),
                           firstOf(node.result()->shape(), rank), kept);
}

/// What is read many times comes from a copy that has its short axes first. Flattening makes that copy.
Value* Components::denseAt(Builder& builder, Value* value, const Position& position) {
  const int rank = value->rank() - position.size();
  const Shape shape = firstOf(value->shape(), rank), components = lastOf(value->shape(), position.size());
  if (known_.contains(value) || elementCount(components) == 1) return at(builder, value, position);
  Axes order = axisRange(0, value->rank());
  std::ranges::rotate(order, order.begin() + rank);
  Value* flat = builder.reshape(builder.transpose(value, order), {elementCount(value->shape())});
  const Size length = elementCount(shape);
  return builder.reshape(builder.slice(flat, 0, flatten(position, components) * length, length), shape);
}

Value* Components::reduce(Builder& builder, const Node& node, const Position& position) {
  Value* operand = node.operand(0);
  const auto& [combiner, axes] = node.get<Reduction>();
  const int first = axes_.firstOf(operand);
  const Axes kept = lastOf(otherAxes(axes, operand->rank()), position.size());
  const Shape shape = axes_.shortShape(operand);
  Value* total = nullptr;
  for (int64_t i = 0; i < axes_.count(operand); ++i) {
    const Position source = unflatten(i, shape);
    if (!std::ranges::equal(kept, position, {}, [&](int axis) { return source[axis - first]; })) continue;
    Value* term = at(builder, operand, source);
    const Node* product = term->producerIf(Op::Mul);
    if (!total) {
      total = term;
    } else if (product && combiner == Combiner::Sum && isFloat(term->dtype()) && !node.origin.asWritten) {
      total = builder.add(Op::Fma, {product->operand(0), product->operand(1), total});
    } else {
      total = builder.add(operationOf(combiner), {total, term});
    }
  }
  Axes along = axes;
  std::erase_if(along, [&](int axis) { return axis >= first; });
  return builder.reduce(total, combiner, std::move(along));
}

Value* Components::update(Builder& builder, const Node& node, Position position) {
  const auto& [window, write] = node.get<WindowWrite>();
  const int rank = node.result()->rank() - position.size();
  Value* old = at(builder, node.operand(0), position);
  for (size_t i = 0; i < position.size(); ++i) {
    const int64_t distance = position[i] - window.starts[rank + i].constantTerm(),
                  step = window.steps[rank + i];
    position[i] = distance / step;
    if (distance % step != 0 || position[i] < 0 || position[i] >= window.shape[rank + i].constantTerm())
      return old;
  }
  Value* part = at(builder, node.operand(1), position);
  return write == Write::Set ? part
                             : builder.add(old->dtype() == DType::Bool ? Op::BitOr : Op::Add, {old, part});
}

}  // namespace kiln::passes
