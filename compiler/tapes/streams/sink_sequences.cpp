#include "compiler/tapes/streams/sink_sequences.h"

#include <algorithm>

#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/streams/step_rows.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// The loop's own, and the tensors from outside that its step indexes by its number.
std::vector<Sequence> sequencesOf(const Loop& loop) {
  std::vector<Sequence> sequences = loop.sequences;
  const Values captures = capturesOf(*loop.body);
  for (const Node* node : loop.body->nodes) {
    if (node->op == Op::Gather && node->operands.size() == 2 && node->operand(1) == loop.index &&
        std::ranges::count(captures, node->operand(0)) > 0)
      sequences.push_back({node->operand(0), node->result()});
  }
  std::erase_if(sequences, [&](const Sequence& sequence) {
    return !provablyAtMost(loop.capacity, sequence.whole->shape()[0]);
  });
  return sequences;
}

void sinkInto(Builder& before, Node& node, const StepRows::Scope& scope) {
  OpenLoop open(before, node);
  Loop& loop = open.loop;
  const Progression all{.count = loop.capacity};
  StepRows rows(open, before.nested(), all, loop.index, scope);
  Cloner elements;
  for (const auto& [whole, element] : sequencesOf(loop)) {
    if (scope.variables.contains(element) || !rows.gainsByComputing(whole, Sharding::rows(0))) continue;
    elements.map(element, rows.body().reshape(rows.rowOf(whole, Sharding::rows(0), all), element->shape()));
  }
  const std::vector<Node*>& first = rows.body().region()->nodes;
  if (first.empty()) return;
  loop.storeIn(node, before.graph());
  replaceUses(*loop.body, [&](Value* value) { return elements[value]; });
  loop.body->nodes.insert(loop.body->nodes.begin(), first.begin(), first.end());
}

void sinkIn(Graph& graph, Region& region, const ValueSet& variables, const ValueSet& arguments) {
  const auto isLoop = [](const Node* node) { return node->op == Op::Loop; };
  if (std::ranges::any_of(region.nodes, isLoop)) {
    NodeSet loops;
    std::ranges::copy_if(region.nodes, std::inserter(loops, loops.end()), isLoop);
    const NodeSet movable = usedOnlyBy(loops, region.nodes, Uses(region, Uses::Depth::Outermost)), none;
    for (Node* node : std::exchange(region.nodes, {})) {
      Builder before(graph, &region, node->origin);
      if (isLoop(node) && !takesDerivatives(*node->regions[0]))
        sinkInto(before, *node, {none, movable, variables, arguments});
      region.nodes.push_back(node);
    }
  }
  for (const Node* node : region.nodes)
    for (Region* inner : node->regions) sinkIn(graph, *inner, variables, arguments);
}

}  // namespace

void sinkSequences(Function& function) {
  const Values& arguments = function.body->parameters;
  sinkIn(function.graph, *function.body, variablesIn(function), {arguments.begin(), arguments.end()});
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
