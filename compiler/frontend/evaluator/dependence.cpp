#include "compiler/frontend/evaluator/dependence.h"

#include <unordered_map>

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {
namespace {

/// Gives the values that each value is directly computed from.
class Sources {
 public:
  const ir::Values& of(const ir::Value* value) {
    const ir::Node* node = value->producer;
    if (node && node->regions.empty() && node->op != ir::Op::Vjp) return node->operands;
    if (node && !byValue_.contains(value)) addResultsOf(*node);
    return byValue_[value];
  }

 private:
  /// For the operations in which a result need not depend on every operand.
  void addResultsOf(const ir::Node& node) {
    if (node.op == ir::Op::Loop) return addLoop(ir::Loop::of(node));
    for (size_t i = 0; i < node.results.size(); ++i)
      byValue_[node.results[i]] =
          node.op == ir::Op::If
              ? ir::Values{node.operand(0), node.regions[0]->results[i], node.regions[1]->results[i]}
              : ir::Values{node.operand(0), node.operand(1), node.operand(2 + i)};
  }

  void addLoop(const ir::Loop& loop) {
    for (const ir::Carry& carry : loop.carries) {
      byValue_[carry.current] = {carry.initial, carry.next};
      byValue_[carry.final] = {carry.current, loop.proceed};
    }
    for (const ir::Sequence& sequence : loop.sequences) byValue_[sequence.element] = {sequence.whole};
    for (const ir::Output& output : loop.outputs) byValue_[output.whole] = {output.part};
  }

  std::unordered_map<const ir::Value*, ir::Values> byValue_;
};

}  // namespace

Dependencies::Dependencies(const ir::Value* value, Limits limits) : reached_{value} {
  Sources sources;
  for (std::vector<const ir::Value*> pending{value}; !pending.empty();) {
    const ir::Value* next = pending.back();
    pending.pop_back();
    if (!limits.throughStopGradient && next->producerIf(ir::Op::StopGradient)) continue;
    for (const ir::Value* source : sources.of(next))
      if (source->id >= limits.oldestId && reached_.insert(source).second) pending.push_back(source);
  }
}

}  // namespace kiln::frontend
