#include "compiler/autodiff/expand_gradients.h"

#include "compiler/autodiff/forward_mode.h"
#include "compiler/autodiff/reverse_mode.h"
#include "compiler/ir/rewrite.h"

namespace kiln::autodiff {

using namespace ir;

void expandGradients(Function& function) {
  const ProgramOrder order(function);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& node) -> std::optional<Values> {
    builder.origin.derivative = true;
    Value* y = node.operands.empty() ? nullptr : node.operand(0);
    if (node.op == Op::Vjp) {
      const Values xs(node.operands.begin() + 2, node.operands.end());
      return reverseDerivative(builder, Activity(xs, y, order), node.operand(1));
    }
    if (node.op == Op::Jvp) {
      return Values{forwardDerivative(builder, Activity({node.operand(1)}, y, order), node.operand(2))};
    }
    return std::nullopt;
  });
}

}  // namespace kiln::autodiff
