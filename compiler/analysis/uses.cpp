#include "compiler/analysis/uses.h"

#include "compiler/ir/walk.h"

namespace kiln::analysis {

using namespace ir;

const std::vector<Node*>& Uses::of(const Value* value) const {
  const auto found = users_.find(value);
  return found == users_.end() ? none_ : found->second;
}

Node* Uses::soleUser(const Value* value) const {
  const std::vector<Node*>& users = of(value);
  return users.size() == 1 ? users.front() : nullptr;
}

void Uses::addRegion(const Region& region, Depth depth) {
  for (Node* node : region.nodes) {
    if (depth == Depth::Outermost) {
      for (const Value* input : inputsOf(*node)) users_[input].push_back(node);
      continue;
    }
    for (const Value* operand : node->operands) users_[operand].push_back(node);
    for (const Region* inner : node->regions) addRegion(*inner, depth);
  }
  for (const Value* result : region.results) users_[result].push_back(nullptr);
}

}  // namespace kiln::analysis
