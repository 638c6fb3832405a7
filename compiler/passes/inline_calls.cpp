#include "compiler/passes/inline_calls.h"

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

std::optional<Values> inlineCall(Builder& builder, const Node& node) {
  if (node.op != Op::Call) return std::nullopt;
  const Call call = Call::of(node);
  if (call.recompute && !call.rule && node.origin.derivative) {
    Cloner barriers;
    for (Value* input : capturesOf(*call.body))
      if (input->rank() > 0 && !uniformConstant(input))
        barriers.map(input, builder.add(Op::Barrier, {input}));
    replaceUses(*call.body, [&](Value* value) { return barriers[value]; });
  }
  std::vector<Node*>& nodes = builder.region()->nodes;
  nodes.insert(nodes.end(), call.body->nodes.begin(), call.body->nodes.end());
  return call.body->results;
}

}  // namespace

void inlineCalls(Function& function) { rewriteNodes(function.graph, *function.body, inlineCall); }

void removeBarriers(Function& function) {
  applyRule(function.graph, *function.body,
            [](Builder&, const Node& node) { return node.op == Op::Barrier ? node.operand(0) : nullptr; });
}

}  // namespace kiln::passes
