#include "compiler/tiling/broadcasts/lean_loops.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/recomputations.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/variants.h"
#include "compiler/tiling/broadcasts/oversized.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// Whether a loop's step makes an oversized value of nothing that changes, which would be hoisted.
bool hasOversizedInvariant(const Node& node, const OversizeFinder& finder) {
  const Region& body = *node.regions[0];
  const ValueSet oversized = finder.find(body, {});
  ValueSet varying(body.parameters.begin(), body.parameters.end());
  for (const Node* inner : body.nodes) {
    if (anyIn(inputsOf(*inner), varying)) {
      varying.insert(inner->results.begin(), inner->results.end());
    } else if (anyIn(inner->results, oversized) && !isView(*inner) &&
               longAxes(inner->result()->shape()).size() > 1) {
      return true;
    }
  }
  return false;
}

/// The matrices that could be left unstored if the loops that read them made them.
ValueSet oversizedBesideLoops(const Region& region, const OversizeFinder& finder, const ValueSet& variables) {
  Region others = region;
  for (const Node* node : region.nodes)
    if (node->op == Op::Loop) others.results = others.results + node->operands;
  std::erase_if(others.nodes, [](const Node* node) { return node->op == Op::Loop; });
  ValueSet oversized = finder.find(others, variables);
  std::erase_if(oversized, [](const Value* value) { return longAxes(value->shape()).size() < 2; });
  return oversized;
}

/// Makes a loop's step start by computing what it reads of the oversized values among `nodes`.
void computeInStep(Graph& graph, const std::vector<Node*>& nodes, Node& loop, const ValueSet& oversized,
                   const std::function<void(const Node&)>& noteRepeat) {
  const Values captures = capturesOf(*loop.regions[0]);
  ValueSet wanted(captures.begin(), captures.end());
  std::vector<const Node*> cone;
  for (const Node* node : std::views::reverse(nodes)) {
    // A broadcast takes no memory, but its cotangent would.
    const bool isLarge = anyIn(node->results, oversized) || node->op == Op::Broadcast;
    if (!isLarge || !anyIn(node->results, wanted)) continue;
    cone.push_back(node);
    wanted.insert(node->operands.begin(), node->operands.end());
  }
  Region& body = *loop.regions[0];
  Builder first(graph, graph.newRegion());
  Cloner copies;
  for (const Node* node : std::views::reverse(cone)) noteRepeat(*copies.clone(first, *node));
  replaceUses(body, [&](Value* value) { return copies[value]; });
  body.nodes.insert(body.nodes.begin(), first.region()->nodes.begin(), first.region()->nodes.end());
}

}  // namespace

void addLeanLoops(Function& function, const Target& target) {
  Region& body = *function.body;
  if (std::ranges::none_of(body.nodes, [](const Node* node) { return node->op == Op::Loop; })) return;
  const OversizeFinder finder(function, target.thresholds);
  const ValueSet oversized = oversizedBesideLoops(body, finder, variablesIn(*function.body));
  const auto wantsLean = [&](const Node* node) {
    return node->op == Op::Loop &&
           (anyIn(inputsOf(*node), oversized) || hasOversizedInvariant(*node, finder));
  };
  if (std::ranges::none_of(body.nodes, wantsLean)) return;

  const auto isInvolved = [&](const Node* node) {
    return wantsLean(node) || anyIn(inputsOf(*node), oversized);
  };
  const size_t last =
      body.nodes.rend() - std::find_if(body.nodes.rbegin(), body.nodes.rend(), isInvolved) - 1;
  Node* branch = passes::splitThroughDerivatives(function, last);
  if (!branch) return;

  const Region& lean = *branch->regions[0];
  const ValueSet copies = oversizedBesideLoops(lean, finder, variablesIn(*function.body));
  const TileBounds bounds(function);
  RecomputationLog log(function, bounds);
  for (Node* node : lean.nodes) {
    if (node->op != Op::Loop) continue;
    const Nesting step = Nesting().within(*branch).within(*node);
    computeInStep(function.graph, lean.nodes, *node, copies,
                  [&](const Node& copy) { log.noteWork(copy, step); });
  }
  passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
