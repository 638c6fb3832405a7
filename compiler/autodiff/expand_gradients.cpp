#include "compiler/autodiff/expand_gradients.h"

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/recompute.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

void expandGradients(Function& function) {
  const ProgramOrder order(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& node) -> std::optional<Values> {
    if (node.op != Op::Vjp && node.op != Op::Jvp) return std::nullopt;
    builder = builderFor(builder, node);
    const Activity activity(variablesOf(node), node.operand(0), order);
    if (node.op == Op::Vjp) return reverseDerivative(builder, activity, node.operand(1));
    return Values{forwardDerivative(builder, activity, node.operand(2))};
  });
}

}  // namespace kiln::autodiff
