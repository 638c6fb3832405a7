#include "compiler/autodiff/expand_gradients.h"

#include "compiler/autodiff/derivative_orders.h"
#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/nested_gradients.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

void expandAllBut(Function& function, const NodeSet& kept, DerivativeOrders& orders) {
  const ProgramOrder order(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& node) -> std::optional<Values> {
    if (kindOf(node.op) != OpKind::Request || kept.contains(&node)) return std::nullopt;
    builder = builderFor(builder, node);
    const Activity activity(variablesOf(node), {node.operand(0)}, order);
    const Derivatives derivatives = node.op == Op::Vjp
                                        ? reverseDerivative(builder, activity, {seed(node.operand(1))})
                                        : forwardDerivative(builder, activity, {seed(node.operand(2))});
    Values results;
    for (size_t i = 0; i < derivatives.size(); ++i)
      results.push_back(asValueOf(builder, derivatives[i], node.result(i)->type));
    orders.noteExpansion(node, activity);
    return results;
  });
}

}  // namespace

void expandGradients(Function& function) {
  DerivativeOrders orders(function.graph);
  while (takesDerivatives(*function.body)) expandAllBut(function, gradientsToKeep(function), orders);
}

}  // namespace kiln::autodiff
