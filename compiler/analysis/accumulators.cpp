#include "compiler/analysis/accumulators.h"

#include "compiler/analysis/uses.h"

namespace kiln::analysis {

using namespace ir;

namespace {

bool addsTo(const Node* node, const Value* sum) {
  return node && (node->op == Op::Add || (node->op == Op::Sub && node->operand(0) == sum));
}

}  // namespace

Accumulators Accumulators::of(const Loop& loop) {
  const Uses uses(*loop.body);
  Accumulators found;
  for (int i = 0; i < loop.carries.size(); ++i) {
    const Carry& carry = loop.carries[i];
    std::unordered_map<const Node*, Increment> chain;
    const Value* sum = carry.current;
    while (addsTo(uses.soleUser(sum), sum)) {
      const Node* node = uses.soleUser(sum);
      chain[node] = {i, node->operand(node->operand(0) == sum ? 1 : 0)};
      sum = node->result();
    }
    if (sum != carry.next || uses.of(sum).size() != 1) continue;
    found.currents.insert(carry.current);
    found.increments.merge(chain);
  }
  return found;
}

}  // namespace kiln::analysis
