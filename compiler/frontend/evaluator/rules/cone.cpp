#include "compiler/frontend/evaluator/rules/cone.h"

#include <algorithm>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {
namespace {

/// The search ends at the `variables`, but goes on through the other `sources`.
std::vector<ir::Node*> findNodes(const ir::Values& variables, const ir::Values& sources,
                                 const ir::Values& results, int firstId) {
  // Ids increase as a function is evaluated, so no older value depends on a source.
  int oldest = firstId;
  for (const ir::Value* source : variables + sources) oldest = std::min(oldest, source->id);

  std::vector<ir::Node*> nodes;
  ir::NodeSet seen;
  ir::ValueSet dependent(variables.begin(), variables.end());
  for (ir::Values pending = results; !pending.empty();) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    if (!value->producer || value->id < oldest || dependent.contains(value)) continue;
    if (!seen.insert(value->producer).second) continue;
    pending = std::move(pending) + inputsOf(*nodes.emplace_back(value->producer));
  }
  std::ranges::sort(nodes, {}, [](const ir::Node* node) { return node->result()->id; });

  dependent.insert(sources.begin(), sources.end());
  std::vector<ir::Node*> between;
  for (ir::Node* node : nodes) {
    if (node->result()->id < firstId && !anyIn(inputsOf(*node), dependent)) continue;
    dependent.insert(node->results.begin(), node->results.end());
    between.push_back(node);
  }
  return between;
}

}  // namespace

Cone::Cone(ir::Values variables, ir::Values results, int firstId)
    : variables_(std::move(variables)), results_(std::move(results)) {
  ir::Values requested;
  for (size_t known = -1; known != requested.size();) {
    known = requested.size();
    nodes_ = findNodes(variables_, requested, results_, firstId);
    requested.clear();
    ir::forEachNode({.nodes = nodes_},
                    [&](const ir::Node& node) { requested = std::move(requested) + variablesOf(node); });
  }

  for (ir::Value* input : ir::capturesOf({variables_, nodes_, results_})) {
    const bool isPlain = input->producerIf(ir::Op::Constant) || uniformConstant(input);
    if (isFloat(input->dtype()) && !isPlain) inputs_.push_back(input);
  }
}

ir::Values Cone::evaluate(ir::Builder& builder, const ir::Values& variables, const ir::Values& inputs) const {
  // Each is a new variable, since one may have been computed from another that a request differentiates by.
  ir::Values fresh = variables + inputs;
  for (ir::Value*& value : fresh) value = builder.add(ir::Op::Variable, {value});
  ir::Cloner copies;
  copies.map(inputs_, {fresh.begin() + variables.size(), fresh.end()});
  copies.map(variables_, fresh);
  for (const ir::Node* node : nodes_) {
    dropChecks(*copies.clone(builder, *node));
    // A variable may be one result of a node whose others are needed.
    if (node->results.size() > 1) copies.map(variables_, fresh);
  }
  return copies[results_];
}

std::vector<ir::Node*> nodesBetween(const ir::Values& sources, const ir::Values& results) {
  return findNodes({}, sources, results, std::numeric_limits<int>::max());
}

}  // namespace kiln::frontend
