#include "compiler/analysis/state_versions.h"

#include <ranges>
#include <set>

#include "compiler/analysis/write_chain.h"
#include "compiler/ir/control_flow.h"

namespace kiln::analysis {

using namespace ir;

namespace {

void addVersionsIn(const Region& region, ValueSet& versions) {
  for (const Node* node : region.nodes) {
    const auto crossRegions = [&] {
      // Backwards, a carry's start is seen before its end.
      const std::vector<Flow> flows = flowsOf(*node);
      for (const auto& [from, to] : flows | std::views::reverse)
        if (versions.contains(from) && from->shape() == to->shape()) versions.insert(to);
    };
    if (!node->regions.empty()) {
      crossRegions();
      for (const Region* inner : node->regions) addVersionsIn(*inner, versions);
      crossRegions();
    } else if (isWrite(*node) ? versions.contains(node->operand(0))
                              : kindOf(node->op) == OpKind::Elementwise && anyIn(node->operands, versions)) {
      versions.insert(node->result());
    }
  }
}

}  // namespace

ValueSet versionsOfState(const Function& function, int64_t leastBytes) {
  ValueSet versions;
  const std::set<int> written(function.writes.begin(), function.writes.end());
  for (size_t i = 0; i < function.reads.size(); ++i) {
    const Value* stored = function.body->parameters[function.arguments.size() + i];
    if (written.contains(function.reads[i]) && provablyAtMost(leastBytes, stored->type.bytes()))
      versions.insert(stored);
  }
  if (!versions.empty()) addVersionsIn(*function.body, versions);
  return versions;
}

ValueSet stateWrittenInPlace(const Function& function, int64_t leastBytes) {
  const ValueSet versions = versionsOfState(function, leastBytes);
  ValueSet written;
  const auto addChainsIn = [&](const Region& region) {
    for (WriteChain& chain :
         WriteChain::allIn(region, [&](const Value* it) { return versions.contains(it); }))
      written.merge(chain.versions);
  };
  addChainsIn(*function.body);
  forEachNode(*function.body, [&](const Node& node) {
    for (const Region* inner : node.regions) addChainsIn(*inner);
  });
  return written;
}

NodeSet nodesBeforeCommit(const Region& body) {
  NodeSet needed;
  for (const Node* node : body.nodes | std::views::reverse) {
    if (!needed.contains(node) && !hasEffect(*node) && !holdsLoop(*node)) continue;
    needed.insert(node);
    for (const Value* input : inputsOf(*node)) needed.insert(input->producer);
  }
  return needed;
}

}  // namespace kiln::analysis
