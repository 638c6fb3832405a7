#include "compiler/tapes/streams/step_rows.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/costs.h"
#include "compiler/batching/row_copier.h"
#include "compiler/ir/expr.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A derivative does a step's work again, which for a whole network before the loop would cost too much.
constexpr int kMostProductsInARow = 2;

bool isLight(const Node& node) {
  const OpKind kind = kindOf(node.op);
  return kind == OpKind::Elementwise || kind == OpKind::Identity || node.op == Op::Matmul ||
         node.op == Op::Gather || node.op == Op::Concat || node.op == Op::Reduce;
}

std::optional<Split> splitOfRows(const Value* whole, const Sharding& sharding) {
  const Node& node = *whole->producer;
  if (node.op == Op::Iota) return Split{sharding.extentIn(whole->shape()), {}, {sharding}};
  if (picksRows(node, sharding)) return Split{sharding.extentIn(whole->shape()), {sharding}, {sharding}};
  return splitGiving(node, sharding.extentIn(whole->shape()), sharding);
}

}  // namespace

Progression Progression::within(const Window& window, int axis) const {
  return {first + stride * window.starts[axis], stride * window.steps[axis], window.shape[axis]};
}

bool picksRows(const Node& node, const Sharding& rows) {
  return node.op == Op::Slice && !rows.isMerged() &&
         !spans(node.get<Window>(), node.operand(0)->shape(), rows.axis);
}

size_t OpenLoop::addCarry(Value* initial) {
  loop.carries.push_back({initial, before.graph().newValue(initial->type)});
  return loop.carries.size() - 1;
}

Value* OpenLoop::delayed(Value* value, int64_t steps) {
  for (; steps > 0; --steps) {
    size_t carry = std::ranges::find(loop.carries, value, &Carry::next) - loop.carries.begin();
    if (carry == loop.carries.size()) loop.carries[addCarry(before.zeros(value->type))].next = value;
    value = loop.carries[carry].current;
  }
  return value;
}

Value* StepRows::rowOf(Value* whole, const Sharding& sharding, const Progression& rows) {
  if (!sharding.isRows()) return whole;
  const auto key =
      std::tuple(whole->id, sharding.axis, sharding.outer, sharding.inner, rows.first, rows.stride);
  if (const auto known = rows_.find(key); known != rows_.end()) return known->second;
  Value* row = compute(whole, sharding, rows);
  if (!row) row = read(whole, sharding, rows);
  return rows_[key] = row;
}

Values StepRows::pieceOf(const Node& node, const Split& split, const Progression& rows) {
  products_ += int{isProduct(node) && !scope_.follows.contains(&node)};
  Values operands;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const Sharding& sharding = split.inputs[i];
    operands.push_back(i == split.localIndex
                           ? body_.iota(sharding.ofRows(node.operand(i)->shape(), 1), sharding.axis)
                           : rowOf(node.operand(i), sharding, rows));
  }
  products_ -= int{isProduct(node) && !scope_.follows.contains(&node)};
  body_.origin = node.origin;
  const Values results = copyOnShards(body_, node, split, std::move(operands), 1);
  for (size_t i = 0; i < results.size(); ++i) results[i]->name = node.results[i]->name;
  return results;
}

bool StepRows::gainsByComputing(const Value* whole, const Sharding& sharding) const {
  return storedBytes(whole, sharding, 0) < storedBytes(behindViews(whole), {}, 0);
}

std::optional<Split> StepRows::splitToCompute(const Value* whole, const Sharding& sharding,
                                              int products) const {
  const Node* node = whole->producer;
  if (!node || !sharding.isRows() || scope_.variables.contains(whole)) return std::nullopt;
  if (isView(*node) || node->op == Op::Iota || scope_.follows.contains(node))
    return splitOfRows(whole, sharding);
  products += int{isProduct(*node)};
  if (!scope_.movable.contains(node) || !isLight(*node) || products > kMostProductsInARow)
    return std::nullopt;
  std::optional<Split> split = splitOfRows(whole, sharding);
  if (!split) return std::nullopt;
  double bytes = 0;
  for (size_t i = 0; i < node->operands.size(); ++i)
    if (split->inputs[i].isRows()) bytes += storedBytes(node->operand(i), split->inputs[i], products);
  return 2 * bytes <= typical(whole->type.bytes()) ? split : std::nullopt;
}

/// What a row for each step takes in the workspace, if it is computed from as little as pays.
double StepRows::storedBytes(const Value* whole, const Sharding& sharding, int products) const {
  const auto key = std::tuple(whole->id, sharding.isRows() ? sharding.axis : -1, products);
  if (const auto known = storedBytes_.find(key); known != storedBytes_.end()) return known->second;
  const std::optional<Split> split = splitToCompute(whole, sharding, products);
  if (!split) return scope_.arguments.contains(behindViews(whole)) ? 0 : typical(whole->type.bytes());
  double bytes = 0;
  const Node& node = *whole->producer;
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (split->inputs[i].isRows())
      bytes += storedBytes(node.operand(i), split->inputs[i], products + int{isProduct(node)});
  }
  return storedBytes_[key] = bytes;
}

Value* StepRows::compute(Value* whole, const Sharding& sharding, const Progression& rows) {
  const auto output = std::ranges::find(open_.loop.outputs, whole, &Output::whole);
  if (output != open_.loop.outputs.end()) {
    const int64_t lag = *(steps_.first - rows.first).asConstant();
    return body_.reshape(open_.delayed(output->part, std::abs(lag)), sharding.ofRows(whole->shape(), 1));
  }
  const std::optional<Split> split = splitToCompute(whole, sharding, products_);
  if (!split) return nullptr;
  const Node& node = *whole->producer;
  if (node.op == Op::Iota) return positionsOf(node, sharding, rows);
  if (!picksRows(node, sharding))
    return pieceOf(node, *split, rows)[std::ranges::find(node.results, whole) - node.results.begin()];

  Window window = node.get<Window>();
  const int axis = sharding.axis;
  const Progression picked{window.starts[axis] + window.steps[axis] * rows.first,
                           window.steps[axis] * rows.stride};
  window.starts[axis] = 0;
  window.steps[axis] = 1;
  window.shape[axis] = 1;
  return body_.slice(rowOf(node.operand(0), sharding, picked), std::move(window));
}

/// A loop that has every step of its own takes a sequence, and otherwise each step looks its row up.
Value* StepRows::read(Value* whole, const Sharding& sharding, const Progression& rows) {
  Builder& before = open_.before;
  const int axis = sharding.axis + int{sharding.isMerged()};
  Value* apart =
      sharding.isMerged()
          ? before.reshape(whole, sharding.unmerged(whole->shape(), sharding.extentIn(whole->shape())))
          : whole;
  Value* table = before.moveAxis(apart, axis, 0);
  Value* row = nullptr;
  if (steps_.count == open_.loop.capacity) {
    const int64_t stride = rows.stride * steps_.stride;
    Window window = Window::along(table->shape(), 0, rows.first - stride * steps_.first, steps_.count);
    window.steps[0] = stride;
    row = before.graph().newValue({whole->dtype(), {table->shape().begin() + 1, table->shape().end()}});
    open_.loop.sequences.push_back({before.slice(table, std::move(window)), row});
  } else {
    row = body_.add(Op::Gather, {table, rowNumber(rows)});
  }
  return body_.reshape(row, sharding.ofRows(whole->shape(), 1));
}

Value* StepRows::positionsOf(const Node& iota, const Sharding& sharding, const Progression& rows) {
  const auto& [shape, axis] = iota.get<IotaAxis>();
  if (axis != sharding.axis) return body_.iota(sharding.ofRows(shape, 1), axis);
  const Shape apart = sharding.unmerged(shape, 1);
  const auto spreadOf = [&](Value* scalar) { return Expr(body_, body_.broadcast(scalar, apart)); };
  Expr position = spreadOf(rowNumber(rows));
  if (sharding.outer != 1)
    position = position + positions(position, axis) *
                              spreadOf(body_.sizeValue(sharding.extentIn(iota.result()->shape())));
  if (sharding.inner != 1)
    position = position * spreadOf(body_.sizeValue(sharding.inner)) + positions(position, axis + 2);
  return body_.reshape(position.value(), sharding.ofRows(shape, 1));
}

Value* StepRows::rowNumber(const Progression& rows) {
  const Expr j(body_, position_);
  return (j * j.with(body_.sizeValue(rows.stride)) + j.with(body_.sizeValue(rows.first))).value();
}

NodeSet usedOnlyBy(NodeSet readers, const std::vector<Node*>& candidates, const Uses& uses) {
  for (const Node* node : std::views::reverse(candidates)) {
    const auto staysInside = [&](const Value* result) {
      return std::ranges::all_of(uses.of(result), [&](const Node* user) { return readers.contains(user); });
    };
    if (node->regions.empty() && std::ranges::all_of(node->results, staysInside) && !node->results.empty())
      readers.insert(node);
  }
  return readers;
}

Value* assembled(Builder& builder, Value* rows, const Value* whole, const Sharding& sharding) {
  Shape apart = sharding.unmerged(whole->shape(), 1);
  apart.erase(apart.begin() + sharding.axis + 1);
  Value* stacked = builder.reshape(rows, withLeading(rows->shape()[0], std::move(apart)));
  return builder.reshape(builder.moveAxis(stacked, 0, sharding.axis + 1), whole->shape());
}

}  // namespace kiln::tapes
