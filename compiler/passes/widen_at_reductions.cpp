#include "compiler/passes/widen_at_reductions.h"

#include <unordered_map>

#include "compiler/ir/walk.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

void widenAtReductions(Function& function) {
  std::unordered_map<const Value*, int> reductions;
  ValueSet usedOtherwise(function.body->results.begin(), function.body->results.end());
  forEachNode(*function.body, [&](const Node& node) {
    if (node.op == Op::Reduce)
      ++reductions[node.operand(0)];
    else
      usedOtherwise.insert(node.operands.begin(), node.operands.end());
    for (const Region* region : node.regions)
      usedOtherwise.insert(region->results.begin(), region->results.end());
  });

  bool hasChanged = false;
  applyRule(function.graph, *function.body, [&](Builder& builder, const Node& node) -> Value* {
    const Node* cast = node.op == Op::Reduce ? node.operand(0)->producerIf(Op::Cast) : nullptr;
    if (!cast || reductions[cast->result()] < 2 || usedOtherwise.contains(cast->result()) ||
        bytesOf(cast->result()->dtype()) <= bytesOf(cast->operand(0)->dtype()))
      return nullptr;
    hasChanged = true;
    return rebuildOn(builder, node, rebuild(builder, *cast, cast->operands));
  });
  if (hasChanged) removeDeadCode(function);
}

}  // namespace kiln::passes
