#include "compiler/batching/splits.h"

#include "compiler/batching/loop_splits.h"
#include "compiler/ir/axis_rules.h"

namespace kiln::batching {
namespace {

using namespace ir;

Split splitAlong(const Node& node, const Index& index) {
  const Sharding result =
      index.isReduced() ? Sharding::partial(index.combiner) : Sharding::rows(index.result);
  Split split{index.extent, {}, std::vector(node.results.size(), result), index.positions};
  for (const int axis : index.operands)
    split.inputs.push_back(axis == Index::kAbsent ? Sharding{} : Sharding::rows(axis));
  if (index.addsToFirstOperand) split.inputs[0] = result;
  return split;
}

/// The same elements in a tensor of another shape.
std::optional<Sharding> reshaped(const Sharding& rows, const Size& extent, const Shape& from,
                                 const Shape& to) {
  if (elementCount(from) == 0) return std::nullopt;
  const Size before = elementCount(sizesAt(from, axisRange(0, rows.axis))) * rows.outer;
  for (int axis = 0; axis < to.size(); ++axis) {
    const auto outer = exactQuotient(before, elementCount(sizesAt(to, axisRange(0, axis))));
    const auto inner = outer ? exactQuotient(to[axis], *outer * extent) : std::nullopt;
    if (inner) return Sharding{.kind = Sharding::Kind::Rows, .axis = axis, .outer = *outer, .inner = *inner};
  }
  return std::nullopt;
}

/// `side` picks the sharding of a split that must be `rows`.
template <class Side>
std::optional<Split> splitWith(const Node& node, const Size& extent, const Sharding& rows, Side side) {
  for (const Index& index : indicesOf(node)) {
    Split split = splitAlong(node, index);
    if (side(split) != Sharding::rows(rows.axis)) continue;
    // Positions along a merged axis do not count up from the start of a piece.
    if (rows.isMerged() && (node.op == Op::Iota || split.localIndex >= 0)) continue;
    split.extent = extent;
    for (std::vector<Sharding>* shardings : {&split.inputs, &split.results}) {
      for (Sharding& sharding : *shardings)
        if (sharding.isRows()) sharding = {sharding.kind, sharding.axis, {}, rows.outer, rows.inner};
    }
    return split;
  }
  return std::nullopt;
}

/// Each piece of the table is offered all the parts, and the indices of the others fall outside it.
std::optional<Split> splitOfTable(const Node& scatter, const Size& extent, const Sharding& rows) {
  const int index = 2 + rows.axis;
  if (rows.isMerged() || index >= scatter.operands.size()) return std::nullopt;
  Split split{extent, std::vector<Sharding>(scatter.operands.size()), {rows}, index};
  split.inputs[0] = rows;
  return split;
}

}  // namespace

Shape Sharding::ofRows(Shape shape, const Size& rows) const {
  if (isRows()) shape[axis] = outer * rows * inner;
  return shape;
}

Shape Sharding::unmerged(Shape shape, const Size& rows) const {
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, {outer, rows});
  return shape;
}

std::vector<Split> splitsOf(const Node& node, Search search) {
  if (node.op == Op::Loop) return splitsOfLoop(node, search);
  std::vector<Split> splits;
  for (const Index& index : indicesOf(node)) splits.push_back(splitAlong(node, index));
  return splits;
}

std::optional<Split> splitGiving(const Node& node, const Size& extent, const Sharding& rows) {
  if (node.op != Op::Reshape) {
    auto split = splitWith(node, extent, rows, [](const Split& split) { return split.results[0]; });
    return split || node.op != Op::Scatter ? split : splitOfTable(node, extent, rows);
  }
  const auto input = reshaped(rows, extent, node.result()->shape(), node.operand(0)->shape());
  return input ? std::optional(Split{extent, {*input}, {rows}}) : std::nullopt;
}

std::optional<Split> splitReading(const Node& node, const Size& extent, int operand, const Sharding& rows) {
  if (node.op != Op::Reshape)
    return splitWith(node, extent, rows, [&](const Split& split) { return split.inputs[operand]; });
  const auto result = reshaped(rows, extent, node.operand(0)->shape(), node.result()->shape());
  return result ? std::optional(Split{extent, {rows}, {*result}}) : std::nullopt;
}

}  // namespace kiln::batching
