#include "compiler/passes/widen_at_reductions.h"

#include <algorithm>

#include "compiler/analysis/uses.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

void widenAtReductions(Function& function) {
  const analysis::Uses uses(*function.body);
  const auto isSharedByReductions = [&](const Value* value) {
    const auto reduces = [](const Node* user) { return user && user->op == Op::Reduce; };
    return uses.of(value).size() > 1 && std::ranges::all_of(uses.of(value), reduces);
  };

  bool hasChanged = false;
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const Node* cast = node.op == Op::Reduce ? node.operand(0)->producerIf(Op::Cast) : nullptr;
    if (!cast || !isSharedByReductions(cast->result()) ||
        bytesOf(cast->result()->dtype()) <= bytesOf(cast->operand(0)->dtype()))
      return nullptr;
    hasChanged = true;
    return rebuildOn(builder, node, rebuild(builder, *cast, cast->operands));
  });
  if (hasChanged) removeDeadCode(function);
}

}  // namespace kiln::passes
