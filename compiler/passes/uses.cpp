#include "compiler/passes/uses.h"

namespace kiln::passes {

using namespace ir;

Uses::Uses(const Region& region) { addRegion(region); }

const std::vector<Node*>& Uses::of(const Value* value) const {
  const auto found = users_.find(value);
  return found == users_.end() ? none_ : found->second;
}

Node* Uses::soleUser(const Value* value) const {
  const std::vector<Node*>& users = of(value);
  return users.size() == 1 ? users.front() : nullptr;
}

void Uses::addRegion(const Region& region) {
  for (Node* node : region.nodes) {
    for (const Value* operand : node->operands) users_[operand].push_back(node);
    for (const Region* inner : node->regions) addRegion(*inner);
  }
  for (const Value* result : region.results) users_[result].push_back(nullptr);
}

}  // namespace kiln::passes
