#include "compiler/passes/rules.h"

#include "compiler/ir/expr.h"
#include "compiler/ir/rewrite.h"

namespace kiln::passes {

using namespace ir;

void applyRule(Graph& graph, Region& region, const Rule& rule) {
  rewriteNodes(graph, region, [&](Builder& builder, const Node& node) -> std::optional<Values> {
    Value* replacement = node.results.size() == 1 ? rule(builder, node) : nullptr;
    return replacement ? std::optional(Values{replacement}) : std::nullopt;
  });
}

Value* rebuild(Builder& builder, const Node& node, Values operands) {
  return builder.add(node.op, std::move(operands), node.attribute);
}

Value* rebuildOn(Builder& builder, const Node& node, Value* first) {
  Values operands = node.operands;
  operands[0] = first;
  return rebuild(builder, node, std::move(operands));
}

Values indicesWrittenBy(Builder& builder, const Node& write, int axes) {
  if (write.op == Op::Scatter) return {write.operands.begin() + 2, write.operands.end()};
  const Window& window = write.get<WindowWrite>().window;
  const Shape shape = sizesAt(window.shape, axisRange(0, axes));
  const auto filled = [&](const Size& size) {
    return Expr(builder, builder.broadcast(builder.sizeValue(size), shape));
  };
  Values indices;
  for (int axis = 0; axis < axes; ++axis) {
    const Expr start = filled(window.starts[axis]), step = filled(window.steps[axis]);
    indices.push_back((start + step * positions(start, axis)).value());
  }
  return indices;
}

bool holdsPositions(const Value* index, int axis) {
  const Node* iota = index->producerIf(Op::Iota);
  return iota ? iota->get<IotaAxis>().axis == axis : index->shape()[axis] == 1 && isUniformly(index, 0);
}

Value* untransposed(const Value* x) {
  const Node* transpose = x->producerIf(Op::Transpose);
  if (!transpose || x->rank() < 2) return nullptr;
  Axes swapped = axisRange(0, x->rank());
  std::swap(swapped.end()[-1], swapped.end()[-2]);
  return transpose->get<Axes>() == swapped ? transpose->operand(0) : nullptr;
}

Value* sumOfProducts(Builder& builder, Value* a, Value* b, InnerAxis place, Guards guards) {
  const int rank = a->rank() + 1;
  const int inner = rank - 3 + static_cast<int>(place);
  const Axes outer = otherAxes({inner}, rank);
  Shape terms = a->shape();
  terms.back() = b->shape().back();
  terms.insert(terms.begin() + inner, a->shape().back());
  if (place == InnerAxis::First) a = builder.matrixTranspose(a);
  if (place == InnerAxis::Last) b = builder.matrixTranspose(b);
  Value* left = builder.broadcast(a, terms, otherAxes({outer.end()[-1]}, rank));
  Value* right = builder.broadcast(b, terms, otherAxes({outer.end()[-2]}, rank));
  return sum(multiply({builder, left}, {builder, right}, guards), {inner}).value();
}

}  // namespace kiln::passes
