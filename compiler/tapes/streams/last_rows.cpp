#include "compiler/tapes/streams/last_rows.h"

#include <algorithm>

#include "compiler/analysis/uses.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/dead_code.h"

namespace kiln::tapes {

using namespace analysis;
using namespace ir;

namespace {

bool readsOnlyLastRow(const Node* user, const Size& rows) {
  if (!user || user->op != Op::Slice) return false;
  const auto& window = user->get<Window>();
  return window.shape[0] == 1 && window.starts[0] == rows - 1;
}

/// Adds a carry for each such output, and notes its final value under the stack that it stands for.
void carryLastRowsOf(Builder& builder, Node& node, const Uses& uses,
                     std::unordered_map<const Value*, Value*>& lastRows) {
  Loop loop = Loop::of(node);
  if (loop.reverse || !loop.runsToCapacity()) return;
  Values stacks;
  for (const Output& output : loop.outputs) {
    const std::vector<Node*>& users = uses.of(output.whole);
    const auto isLastRow = [&](const Node* user) { return readsOnlyLastRow(user, loop.capacity); };
    if (!std::all_of(users.begin(), users.end(), isLastRow)) continue;
    const Type& type = output.part->type;
    loop.carries.push_back({builder.zeros(type), builder.graph().newValue(type), output.part});
    stacks.push_back(output.whole);
  }
  loop.storeIn(node, builder.graph());
  auto carry = loop.carries.end() - stacks.size();
  for (const Value* stack : stacks) lastRows[stack] = (carry++)->final;
}

}  // namespace

void carryLastRows(Function& function) {
  passes::removeDeadCode(function);
  const Uses uses(*function.body);
  std::unordered_map<const Value*, Value*> lastRows;
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, Node& node) -> std::optional<Values> {
    if (node.op == Op::Loop) carryLastRowsOf(builder, node, uses, lastRows);
    if (node.op != Op::Slice || !lastRows.contains(node.operand(0))) return std::nullopt;
    Value* row = lastRows[node.operand(0)];
    Window window = node.get<Window>();
    window.starts[0] = 0;
    return Values{builder.slice(builder.reshape(row, withLeading(1, row->shape())), std::move(window))};
  });
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
