#include "compiler/passes/inline_calls.h"

#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"

namespace kiln::passes {

using namespace ir;

void inlineCalls(Function& function) {
  rewriteNodes(function.graph, *function.body,
               [](Builder& builder, const Node& node) -> std::optional<Values> {
                 if (node.op != Op::Call) return std::nullopt;
                 const Call call = Call::of(node);
                 if (call.recompute && !call.rule && node.origin.derivative) return std::nullopt;
                 std::vector<Node*>& nodes = builder.region()->nodes;
                 nodes.insert(nodes.end(), call.body->nodes.begin(), call.body->nodes.end());
                 return call.body->results;
               });
}

}  // namespace kiln::passes
