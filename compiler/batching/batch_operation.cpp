#include "compiler/batching/batch_operation.h"

#include <algorithm>

#include "compiler/ir/axis_rules.h"
#include "compiler/ir/control_flow.h"
#include "compiler/support/overloaded.h"

namespace kiln::batching {
namespace {

using namespace ir;

Axes shifted(Axes axes) {
  for (int& axis : axes) ++axis;
  return axes;
}

Axes keepingRows(const Axes& axes) {
  Axes all = shifted(axes);
  all.insert(all.begin(), 0);
  return all;
}

Window keepingRows(Window window, const Size& rows) {
  window.starts.insert(window.starts.begin(), 0);
  window.steps.insert(window.steps.begin(), 1);
  window.shape = withLeading(rows, window.shape);
  return window;
}

/// The attribute for operands that all have the new axis.
Attribute withRows(const Node& node, const Size& rows) {
  Attribute attribute = node.attribute;
  std::visit(
      Overloaded{[&](Broadcasting& form) { form = {withLeading(rows, form.shape), keepingRows(form.axes)}; },
                 [&](Axes& axes) { axes = node.op == Op::Transpose ? keepingRows(axes) : shifted(axes); },
                 [&](Shape& shape) { shape = withLeading(rows, shape); },
                 [&](Window& window) { window = keepingRows(window, rows); },
                 [&](WindowWrite& write) { write.window = keepingRows(write.window, rows); },
                 [](Along& along) { ++along.axis; },
                 [](Reduction& reduction) { reduction.axes = shifted(reduction.axes); },
                 [](Accumulation& accumulation) { ++accumulation.axis; },
                 [](Transform& transform) { ++transform.axis; }, [](auto& /*hasNoAxes*/) {}},
      attribute);
  return attribute;
}

/// Joins the leading axis with what was `axis` before it was added. The rows stay outermost in memory.
Value* mergeRows(Builder& builder, Value* x, int axis) {
  x = builder.moveAxis(x, axis + 1, 1);
  Shape shape(x->shape().begin() + 1, x->shape().end());
  shape[0] *= x->shape()[0];
  return builder.moveAxis(builder.reshape(x, std::move(shape)), 0, axis);
}

Value* splitRows(Builder& builder, Value* x, int axis, const Size& rows, const Size& extent) {
  x = builder.moveAxis(x, axis, 0);
  Shape shape = x->shape();
  shape[0] = extent;
  return builder.moveAxis(builder.reshape(x, withLeading(rows, std::move(shape))), 1, axis + 1);
}

/// Where the operands that vary have an index that the others lack, the rows only make it longer: many
/// products of a vector and one matrix become one product of two matrices.
std::optional<Values> mergeIntoIndex(Builder& builder, const Node& node, const std::vector<Batched>& operands,
                                     const Size& rows) {
  for (const Index& index : indicesOf(node)) {
    bool fits = !index.isReduced();
    for (size_t i = 0; i < operands.size(); ++i)
      fits &= operands[i].varies == (index.operands[i] != Index::kAbsent);
    if (!fits) continue;
    Values merged;
    for (size_t i = 0; i < operands.size(); ++i)
      merged.push_back(operands[i].varies ? mergeRows(builder, operands[i].value, index.operands[i])
                                          : operands[i].value);
    Values results;
    if (node.op == Op::Matmul && !operands[0].varies) {
      // The transposed product has the rows outermost.
      Value* left = builder.matrixTranspose(merged[1]);
      Value* right = builder.matrixTranspose(merged[0]);
      results = {builder.matrixTranspose(builder.matmul(left, right, guardsIn(node.attribute).swapped()))};
    } else {
      results = builder.addNode(node.op, std::move(merged), node.attribute)->results;
    }
    for (Value*& result : results) result = splitRows(builder, result, index.result, rows, index.extent);
    return results;
  }
  return std::nullopt;
}

/// The last resort, for an operation of fixed rank.
Values oneRowAtATime(Builder& builder, const Node& node, const std::vector<Batched>& operands,
                     const Size& rows) {
  LoopBuilder loop(builder, rows);
  Values elements;
  for (const auto& [value, varies] : operands) elements.push_back(varies ? loop.addSequence(value) : value);
  for (Value* result : loop.body().addNode(node.op, std::move(elements), node.attribute)->results)
    loop.addOutput(result);
  return each(loop.finish().outputs, &Output::whole);
}

std::optional<Index> contractedIndex(const Node& node) {
  const AxisRule rule = infoOf(node.op).axes;
  if (rule != AxisRule::Matrices && rule != AxisRule::Images) return std::nullopt;
  for (Index& index : indicesOf(node))
    if (index.isReduced()) return std::move(index);
  return std::nullopt;
}

}  // namespace

Values batchOperation(Builder& builder, const Node& node, const std::vector<Batched>& operands,
                      const Size& rows) {
  const AxisRule rule = infoOf(node.op).axes;
  const bool sharesAnOperand = !std::ranges::all_of(operands, &Batched::varies);
  if (rule == AxisRule::Images || (rule == AxisRule::Matrices && sharesAnOperand))
    if (std::optional<Values> results = mergeIntoIndex(builder, node, operands, rows)) return *results;
  if (rule == AxisRule::Images || rule == AxisRule::Opaque)
    return oneRowAtATime(builder, node, operands, rows);

  const bool sharesTable = rule == AxisRule::Gather && !operands[0].varies;
  Values all;
  for (const auto& [value, varies] : operands)
    all.push_back(varies || (sharesTable && all.empty())
                      ? value
                      : builder.broadcast(value, withLeading(rows, value->shape())));
  if ((rule == AxisRule::Gather && !sharesTable) || rule == AxisRule::Scatter) {
    // Each row picks from its own table.
    const auto indices = all.begin() + (rule == AxisRule::Gather ? 1 : 2);
    all.insert(indices, builder.iota((*indices)->shape(), 0));
  }
  return builder.addNode(node.op, std::move(all), withRows(node, rows))->results;
}

bool isContraction(const Node& node) { return contractedIndex(node).has_value(); }

Value* contractRows(Builder& builder, const Node& node, const Values& operands) {
  const Index index = contractedIndex(node).value();
  Values merged;
  for (size_t i = 0; i < operands.size(); ++i)
    merged.push_back(mergeRows(builder, operands[i], index.operands[i]));
  return builder.add(node.op, std::move(merged), node.attribute);
}

}  // namespace kiln::batching
