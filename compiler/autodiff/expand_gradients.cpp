#include "compiler/autodiff/expand_gradients.h"

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/nested_gradients.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

void expandAllBut(Function& function, const NodeSet& kept) {
  const ProgramOrder order(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& node) -> std::optional<Values> {
    if (kindOf(node.op) != OpKind::Request || kept.contains(&node)) return std::nullopt;
    builder = builderFor(builder, node);
    const Activity activity(variablesOf(node), node.operand(0), order);
    if (node.op == Op::Vjp) return reverseDerivative(builder, activity, node.operand(1));
    return Values{forwardDerivative(builder, activity, {seed(node.operand(2))})};
  });
}

}  // namespace

void expandGradients(Function& function) {
  const NodeSet inner = gradientsToKeep(function);
  expandAllBut(function, inner);
  if (!inner.empty()) expandAllBut(function, {});
}

}  // namespace kiln::autodiff
