#include "compiler/batching/variance.h"

#include <unordered_map>

#include "compiler/ir/control_flow.h"

namespace kiln::batching {

using namespace ir;

ValueSet varyingWith(const Values& seeds, const Region& region) {
  std::unordered_map<const Value*, Values> successors;
  forEachNode(region, [&](const Node& node) {
    Values affected = node.results;
    if (node.op == Op::Loop) affected = affected + each(Loop::of(node).carries, &Carry::current);
    for (const Value* input : controlsOf(node)) successors[input] = std::move(successors[input]) + affected;
    for (const auto& [from, to] : flowsOf(node)) successors[from].push_back(to);
  });

  ValueSet varying;
  for (Values pending = seeds; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (varying.insert(value).second) pending = std::move(pending) + successors[value];
  }
  return varying;
}

}  // namespace kiln::batching
