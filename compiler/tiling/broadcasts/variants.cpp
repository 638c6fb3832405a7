#include "compiler/tiling/broadcasts/variants.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/recomputations.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tiling/broadcasts/oversized.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

constexpr int kMostDuplicatedNodes = 800;

/// What costs nothing where it is, and would be stored if a branch gave it.
bool isRemadeAfterBranch(const Node& node) {
  return isView(node) || (node.results.size() == 1 && isFormula(node.result()));
}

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
    if (!anyIn(node->results, wanted) || !(anyIn(node->results, oversized) || node->op == Op::Broadcast))
      continue;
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

Node* splitIntoVariants(Function& function, Region& region, size_t first, size_t last) {
  const std::vector<Node*> span(region.nodes.begin() + first, region.nodes.begin() + last + 1);
  int count = 0;
  forEachNode({.nodes = span}, [&](const Node&) { ++count; });
  if (count > kMostDuplicatedNodes) return nullptr;

  const Region rest{{}, {region.nodes.begin() + last + 1, region.nodes.end()}, region.results};
  const Values read = capturesOf(rest);
  ValueSet wanted(read.begin(), read.end());
  Values given;
  std::vector<const Node*> remade;
  for (const Node* node : std::views::reverse(span)) {
    if (anyIn(node->results, wanted) && isRemadeAfterBranch(*node)) {
      remade.push_back(node);
      wanted.insert(node->operands.begin(), node->operands.end());
    } else {
      std::ranges::copy_if(node->results, std::back_inserter(given),
                           [&](Value* value) { return wanted.contains(value); });
    }
  }

  region.nodes.resize(first);
  Builder builder(function.graph, &region, span.back()->origin);
  Builder lean = builder.nested(), fast = builder.nested();
  Cloner copies, after;
  for (Node* node : span) {
    // What follows may rely on a requirement too.
    (node->op == Op::Require ? region : *fast.region()).nodes.push_back(node);
    if (node->op != Op::Require) copies.clone(lean, *node);
  }
  lean.region()->results = copies[given];
  fast.region()->results = given;
  Value* isLean = builder.add(Op::Less, {builder.sizeValue(0), builder.sizeValue(Size::symbol(kLeanSymbol))});
  Node* branch = builder.branch(isLean, lean.region(), fast.region());
  after.map(given, branch->results);
  for (Value* value : given) after[value]->name = value->name;
  for (const Node* node : std::views::reverse(remade)) after.clone(builder, *node);
  Region moved = rest;
  replaceUses(moved, [&](Value* value) { return after[value]; });
  region.nodes.insert(region.nodes.end(), moved.nodes.begin(), moved.nodes.end());
  region.results = moved.results;
  function.hasLeanVariant = true;
  return branch;
}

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

  // Each variant has its own derivatives.
  const auto isInvolved = [&](Node* node) {
    return wantsLean(node) || anyIn(node->results, oversized) || anyIn(inputsOf(*node), oversized) ||
           takesDerivatives({.nodes = {node}});
  };
  const size_t last =
      body.nodes.rend() - std::find_if(body.nodes.rbegin(), body.nodes.rend(), isInvolved) - 1;
  Node* branch = splitIntoVariants(function, body, 0, last);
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
