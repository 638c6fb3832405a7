#include "compiler/frontend/evaluator/dependence.h"

#include "compiler/ir/control_flow.h"

namespace kiln::frontend {

bool Dependencies::contains(const ir::Value* value) {
  while (!reached_.contains(value) && !pending_.empty()) {
    const ir::Value* next = pending_.front();
    pending_.pop_front();
    if (!limits_.throughStopGradient && next->producerIf(ir::Op::StopGradient)) continue;
    for (const ir::Value* source : sourcesOf(next))
      if (source->id >= limits_.oldestId && reached_.insert(source).second) pending_.push_back(source);
  }
  return reached_.contains(value);
}

const ir::Values& Dependencies::sourcesOf(const ir::Value* value) {
  const ir::Node* node = value->producer;
  if (node && node->regions.empty() && node->op != ir::Op::Vjp) return node->operands;
  if (node && !sources_.contains(value)) addSourcesOfResults(*node);
  return sources_[value];
}

void Dependencies::addSourcesOfResults(const ir::Node& node) {
  for (size_t i = 0; i < node.results.size(); ++i) {
    sources_[node.results[i]] = node.op == ir::Op::Vjp
                                    ? ir::Values{node.operand(0), node.operand(1), node.operand(2 + i)}
                                    : ir::controlsOf(node);
  }
  for (const auto& [from, to] : ir::flowsOf(node)) sources_[to].push_back(from);
}

bool followsThroughFloats(const ir::Value* value, const ir::ValueSet& sources) {
  ir::ValueSet reached{value};
  for (std::deque<const ir::Value*> pending{value}; !pending.empty(); pending.pop_front()) {
    if (sources.contains(pending.front())) return true;
    if (!pending.front()->producer) continue;
    for (const ir::Value* input : ir::inputsOf(*pending.front()->producer))
      if (isFloat(input->dtype()) && reached.insert(input).second) pending.push_back(input);
  }
  return false;
}

}  // namespace kiln::frontend
