#include "compiler/loops/accumulators.h"

namespace kiln::loops {

using namespace ir;

Accumulators Accumulators::of(const Loop& loop) {
  UseCounts uses = countUses(*loop.body);
  std::unordered_map<const Value*, const Node*> incrementOf;
  for (const Node* node : loop.body->nodes) {
    if (node->op == Op::Add || node->op == Op::Sub) incrementOf[node->operand(0)] = node;
    if (node->op == Op::Add) incrementOf[node->operand(1)] = node;
  }

  Accumulators found;
  for (int i = 0; i < loop.carries.size(); ++i) {
    const Carry& carry = loop.carries[i];
    std::unordered_map<const Node*, Increment> chain;
    const Value* sum = carry.current;
    while (uses[sum] == 1 && incrementOf.contains(sum)) {
      const Node* node = incrementOf[sum];
      chain[node] = {i, node->operand(node->operand(0) == sum ? 1 : 0)};
      sum = node->result();
    }
    if (sum != carry.next || uses[sum] != 1) continue;
    found.currents.insert(carry.current);
    found.increments.merge(chain);
  }
  return found;
}

}  // namespace kiln::loops
