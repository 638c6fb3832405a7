#include <algorithm>
#include <unordered_set>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Running both branches pays while they cost less than a mispredicted jump.
constexpr int kMostSpeculatedCost = 16;

bool isSame(const Value* a, const Value* b) {
  const Literal* constant = uniformConstant(a);
  return a == b || (constant && uniformConstant(b) && *constant == *uniformConstant(b));
}

void inlineBranch(Builder& builder, const Region& branch) {
  std::vector<Node*>& nodes = builder.region()->nodes;
  nodes.insert(nodes.end(), branch.nodes.begin(), branch.nodes.end());
}

bool isCheapAndScalar(const Node& branching) {
  const auto isScalar = [](const Value* value) { return value->rank() == 0; };
  int cost = 0;
  for (const Region* branch : branching.regions) {
    for (const Node* node : branch->nodes) {
      const OpInfo& info = infoOf(node->op);
      if ((info.kind != OpKind::Elementwise && info.kind != OpKind::Source) || !isScalar(node->result()))
        return false;
      if (info.kind == OpKind::Elementwise) cost += info.cost;
    }
  }
  return cost <= kMostSpeculatedCost &&
         std::all_of(branching.results.begin(), branching.results.end(), isScalar);
}

bool simplifyIf(Builder& builder, Node& node, const Replace& replace) {
  Value* condition = node.operand(0);
  Region& then = *node.regions[0];
  Region& otherwise = *node.regions[1];
  if (uniformConstant(condition)) {
    const Region& taken = isUniformly(condition, 0) ? otherwise : then;
    inlineBranch(builder, taken);
    for (size_t i = 0; i < node.results.size(); ++i) replace(node.results[i], taken.results[i]);
    return true;
  }
  if (isCheapAndScalar(node)) {
    inlineBranch(builder, then);
    inlineBranch(builder, otherwise);
    for (size_t i = 0; i < node.results.size(); ++i) {
      replace(node.results[i], builder.add(Op::Select, {condition, then.results[i], otherwise.results[i]}));
    }
    return true;
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (then.results[i] == otherwise.results[i]) replace(node.results[i], then.results[i]);
  }
  return false;
}

/// Turns the carries that never change into the values that they start with.
bool dropConstantCarries(std::vector<Carry>& carries, const Replace& replace) {
  return 0 < std::erase_if(carries, [&](const Carry& carry) {
           if (carry.next != carry.current && !isSame(carry.next, carry.initial)) return false;
           replace(carry.current, carry.initial);
           replace(carry.final, carry.initial);
           return true;
         });
}

class LoopSimplifier {
 public:
  LoopSimplifier(Builder& builder, Node& node, const Replace& replace)
      : builder_(builder), node_(node), replace_(replace), loop_(Loop::of(node)) {
    inner_.insert(loop_.body->parameters.begin(), loop_.body->parameters.end());
    for (const Node* step : loop_.body->nodes) inner_.insert(step->results.begin(), step->results.end());
  }

  bool run() {
    if (!loop_.mayBreak()) replace_(loop_.stepsRun, loop_.count);
    // One kind of change at a time, since each leaves replaced values behind that the next must not see.
    if (!dropConstantCarries(loop_.carries, replace_) && !dropNeedlessSequences() && !dropNeedlessOutputs() &&
        !stepAlongIndexedTensors()) {
      return false;
    }
    loop_.storeIn(node_, builder_.graph());
    builder_.region()->nodes.push_back(&node_);
    return true;
  }

 private:
  /// A sequence is needless if it repeats one value, or another sequence.
  bool dropNeedlessSequences() {
    std::unordered_map<const Value*, Value*> elements;
    return 0 < std::erase_if(loop_.sequences, [&](const Sequence& sequence) {
             const auto [first, isNew] = elements.emplace(sequence.whole, sequence.element);
             Value* element = isNew ? repeatedRow(sequence) : first->second;
             if (element) replace_(sequence.element, element);
             return element != nullptr;
           });
  }

  Value* repeatedRow(const Sequence& sequence) {
    const Node* broadcast = sequence.whole->producerIf(Op::Broadcast);
    if (!broadcast) return nullptr;
    Axes axes = broadcast->get<Broadcasting>().axes;
    if (!axes.empty() && axes.front() == 0) return nullptr;
    for (int& axis : axes) --axis;
    return builder_.broadcast(broadcast->operand(0), sequence.element->shape(), std::move(axes));
  }

  /// An output is needless if it repeats an outer value, or copies a sequence.
  bool dropNeedlessOutputs() {
    if (!loop_.runsToCapacity()) return false;
    return 0 < std::erase_if(loop_.outputs, [&](const Output& output) {
             Value* whole = inner_.contains(output.part)
                                ? sequenceCopiedBy(output)
                                : builder_.broadcast(output.part, output.whole->shape());
             if (whole) replace_(output.whole, whole);
             return whole != nullptr;
           });
  }

  Value* sequenceCopiedBy(const Output& output) const {
    if (output.part->producer) return nullptr;
    for (const auto& [whole, element] : loop_.sequences) {
      if (element == output.part && whole->type == output.whole->type) return whole;
    }
    return nullptr;
  }

  /// Makes `xs[t]` a sequence, which later passes can see a whole segment of.
  bool stepAlongIndexedTensors() {
    return 0 < std::erase_if(loop_.body->nodes, [&](const Node* step) {
             if (step->op != Op::Gather || step->operands.size() != 2 || step->operand(1) != loop_.index)
               return false;
             Value* whole = step->operand(0);
             if (inner_.contains(whole) || !provablyAtMost(loop_.capacity, whole->shape()[0])) return false;
             Value* element = builder_.graph().newValue(step->result()->type);
             loop_.sequences.push_back({whole, element});
             replace_(step->result(), element);
             return true;
           });
  }

  Builder& builder_;
  Node& node_;
  const Replace& replace_;
  Loop loop_;
  std::unordered_set<const Value*> inner_;
};

bool simplifyTile(Builder& builder, Node& node, const Replace& replace) {
  Tile tile = Tile::of(node);
  if (!dropConstantCarries(tile.carries, replace)) return false;
  tile.storeIn(node, builder.graph());
  builder.region()->nodes.push_back(&node);
  return true;
}

}  // namespace

bool simplifyControl(Builder& builder, Node& node, const Replace& replace) {
  switch (node.op) {
    case Op::Check: return isUniformly(node.operand(0), 1);
    case Op::Require: return provablyAtMost(0, node.get<Requirement>().nonNegative);
    case Op::If: return simplifyIf(builder, node, replace);
    case Op::Loop: return LoopSimplifier(builder, node, replace).run();
    case Op::Tile: return simplifyTile(builder, node, replace);
    default: return false;
  }
}

}  // namespace kiln::passes
