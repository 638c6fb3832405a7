#include "compiler/passes/lower_powers.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

bool isOneLess(const Value* lower, const Value* upper) {
  const Literal *a = uniformConstant(lower), *b = uniformConstant(upper);
  if (a && b)
    return a->floatAt(0) == b->floatAt(0) - 1 || a->floatAt(0) == static_cast<float>(b->floatAt(0) - 1);
  const Node *node = lower->producer, *other = upper->producer;
  if (!node) return false;
  if (node->op == Op::Sub) return node->operand(0) == upper && isUniformly(node->operand(1), 1);
  return other && isView(*node) && node->op == other->op && node->attribute == other->attribute &&
         isOneLess(node->operand(0), other->operand(0));
}

void lowerPowersIn(const Region& region) {
  std::unordered_map<const Value*, std::vector<const Node*>> powersOf;
  for (Node* node : region.nodes) {
    for (const Region* inner : node->regions) lowerPowersIn(*inner);
    if (node->op != Op::Pow || !isFloat(node->result()->dtype())) continue;
    std::vector<const Node*>& earlier = powersOf[node->operand(0)];
    const auto above = std::ranges::find_if(
        earlier, [&](const Node* power) { return isOneLess(node->operand(1), power->operands.back()); });
    if (above != earlier.end() && node->origin.derivative) {
      node->op = Op::LoweredPow;
      node->operands.insert(node->operands.begin(), (*above)->result());
    }
    earlier.push_back(node);
  }
}

}  // namespace

void lowerPowers(Function& function) { lowerPowersIn(*function.body); }

}  // namespace kiln::passes
