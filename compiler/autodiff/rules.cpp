#include "compiler/autodiff/rules.h"

#include "compiler/support/diagnostic.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

Linear noPartial(const Node& node, int /*operand*/, const Linear& /*derivative*/) {
  throw InternalError("`{}` has no rule of its own for a derivative", infoOf(node.op).name);
}

}  // namespace

const Rule kZeroRule = ruleFromPartials<noPartial>();
const Rule kRegionsRule = ruleFromPartials<noPartial>();
const Rule kLateRule = ruleFromPartials<noPartial>();

const Rule& ruleOf(Op op) {
  static constexpr const Rule* kRules[] = {
#define KN_OP(op, kind, operands, dtypes, cost, work, axes, derivative, ...) &k##derivative##Rule,
#include "compiler/ir/ops.def"
  };
  return *kRules[static_cast<int>(op)];
}

bool isDifferentiable(const Node& node, int operand) {
  return &ruleOf(node.op) != &kZeroRule && (operand > 0 || !takesOrders(node.op));
}

}  // namespace kiln::autodiff
