#include "compiler/passes/reuse_repeats.h"

#include <algorithm>

#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Moves the users of the loop at `place` below the loop that repeats it, if that one does not need them.
void reuseIn(Region& region, size_t place) {
  std::vector<Node*>& nodes = region.nodes;
  Values repeated = nodes[place]->results;
  std::erase_if(repeated, [](const Value* result) { return !result->repeatedBy; });
  if (repeated.empty()) return;
  const auto first = nodes.begin() + place + 1;
  const auto repeater = std::find(first, nodes.end(), repeated.front()->repeatedBy->producer);
  if (repeater == nodes.end()) return;

  ValueSet late(repeated.begin(), repeated.end());
  std::vector<Node*> others, users;
  for (auto node = first; node <= repeater; ++node) {
    const bool isUser = anyIn(inputsOf(**node), late);
    (isUser ? users : others).push_back(*node);
    if (!isUser) continue;
    if (node == repeater || hasEffect(**node)) return;
    late.insert((*node)->results.begin(), (*node)->results.end());
  }
  std::ranges::copy(users, std::ranges::copy(others, first).out);
  for (Value* result : repeated) result->repeatedBy->name = result->name;
  const ValueSet replaced(repeated.begin(), repeated.end());
  replaceUses(region, [&](Value* value) { return replaced.contains(value) ? value->repeatedBy : value; });
}

void reuseIn(Region& region) {
  for (size_t place = 0; place < region.nodes.size(); ++place) {
    for (Region* inner : region.nodes[place]->regions) reuseIn(*inner);
    reuseIn(region, place);
  }
}

}  // namespace

void reuseRepeatedResults(Function& function) { reuseIn(*function.body); }

}  // namespace kiln::passes
