#include "compiler/passes/sink.h"

#include <algorithm>

#include "compiler/analysis/size_conditions.h"
#include "compiler/analysis/uses.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

void sinkInto(Region& region, const Node& branch, int arm) {
  const Uses uses(region, Uses::Depth::Outermost);
  const Values elsewhere = capturesOf(*branch.regions[1 - arm]) + branch.operands;
  const ValueSet kept(elsewhere.begin(), elsewhere.end());
  NodeSet sunk{&branch};
  const auto isUsedOnlyThere = [&](const Value* value) {
    return !kept.contains(value) &&
           std::ranges::all_of(uses.of(value), [&](const Node* user) { return sunk.contains(user); });
  };
  std::vector<Node*> moved;
  for (auto node = std::ranges::find(region.nodes.rbegin(), region.nodes.rend(), &branch);
       ++node != region.nodes.rend();) {
    if (hasEffect(**node) || !std::ranges::all_of((*node)->results, isUsedOnlyThere)) continue;
    sunk.insert(moved.emplace_back(*node));
  }
  std::erase_if(region.nodes, [&](const Node* node) { return node != &branch && sunk.contains(node); });
  std::vector<Node*>& nodes = branch.regions[arm]->nodes;
  nodes.insert(nodes.begin(), moved.rbegin(), moved.rend());
}

void sinkIn(Region& region) {
  std::vector<Node*> branches = region.nodes;
  std::erase_if(branches, [](const Node* node) { return !holdsLoop(*node) || !indicatorOf(*node, 0); });
  for (const Node* branch : branches)
    for (const int arm : {0, 1})
      if (std::ranges::count(region.nodes, branch) > 0) sinkInto(region, *branch, arm);
  for (const Node* node : region.nodes)
    for (Region* inner : node->regions) sinkIn(*inner);
}

}  // namespace

void sinkIntoArms(Function& function) { sinkIn(*function.body); }

}  // namespace kiln::passes
