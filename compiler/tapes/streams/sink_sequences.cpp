#include "compiler/tapes/streams/sink_sequences.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/axis_rules.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/streams/step_rows.h"

namespace kiln::tapes {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A tensor that a loop steps along one axis of.
struct Stepped {
  Value* whole;
  Value* element;
  int axis = 0;
};

/// Whether a `Gather` takes all of its table's leading axes, and then the row of the step.
bool picksStep(const Node& gather, const Loop& loop) {
  const int axis = gather.operands.size() - 2;
  const Shape& table = gather.operand(0)->shape();
  if (behindViews(gather.operands.back()) != loop.index ||
      gather.operands.back()->shape() != sizesAt(table, axisRange(0, axis)))
    return false;
  const auto isPositional = [](const Index& index) { return index.positions == index.result + 1; };
  return std::ranges::count_if(indicesOf(gather), isPositional) == axis;
}

/// The loop's own sequences, and the tensors from outside that its step indexes by its number.
std::vector<Stepped> steppedBy(const Loop& loop) {
  std::vector<Stepped> all;
  all.reserve(loop.sequences.size());
  for (const auto& [whole, element] : loop.sequences) all.push_back({whole, element});
  const Values captures = capturesOf(*loop.body);
  for (const Node* node : loop.body->nodes) {
    if (node->op == Op::Gather && std::ranges::count(captures, node->operand(0)) > 0 &&
        picksStep(*node, loop))
      all.push_back({node->operand(0), node->result(), static_cast<int>(node->operands.size()) - 2});
  }
  std::erase_if(all, [&](const Stepped& rows) {
    return !provablyAtMost(loop.capacity, rows.whole->shape()[rows.axis]);
  });
  return all;
}

void sinkInto(Builder& before, Node& node, const StepRows::Scope& scope) {
  OpenLoop open(before, node);
  Loop& loop = open.loop;
  const Progression all{.count = loop.capacity};
  StepRows rows(open, before.nested(), all, loop.index, scope);
  Cloner elements;
  for (const auto& [whole, element, axis] : steppedBy(loop)) {
    if (scope.variables.contains(element) || !rows.gainsByComputing(whole, Sharding::rows(axis))) continue;
    elements.map(element,
                 rows.body().reshape(rows.rowOf(whole, Sharding::rows(axis), all), element->shape()));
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
      // A derivative inside a step takes its element as given, and must not come to see what that is made of.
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
  sinkIn(function.graph, *function.body, variablesIn(*function.body), {arguments.begin(), arguments.end()});
  passes::removeDeadCode(function);
}

}  // namespace kiln::tapes
