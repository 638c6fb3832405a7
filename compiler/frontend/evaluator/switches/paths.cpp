#include "compiler/frontend/evaluator/switches/paths.h"

#include "compiler/frontend/evaluator/switches/patterns.h"

namespace kiln::frontend {
namespace {

using ir::Op;

std::vector<ir::Flow> pathsThrough(const ir::Node& node, Passing passing) {
  std::vector<ir::Flow> paths;
  ir::Values sources = node.operands;
  if (hasRule(node)) {
    sources = std::move(sources) + capturesOf(*ir::Call::of(node).rule);
  } else if (!node.regions.empty()) {
    paths = flowsOf(node);
    sources = controlsOf(node);
  } else if (passing == Passing::Jumps && picksExtreme(node)) {
    sources.erase(sources.begin());
  }
  for (ir::Value* source : sources)
    for (ir::Value* result : node.results) paths.push_back({source, result});
  return paths;
}

}  // namespace

Paths::Paths(const ir::Region& region, Passing passing, Stops stops) {
  forEachNode(region, [&](const ir::Node& node) {
    if (node.op == Op::StopGradient && stops == Stops::Heeded) return;
    for (const auto& [from, to] : pathsThrough(node, passing))
      if (passing != Passing::Derivatives || (isFloat(from->dtype()) && isFloat(to->dtype()))) add(from, to);
  });
}

void Paths::add(ir::Value* from, ir::Value* to) {
  readers_[from].push_back(to);
  sources_[to].push_back(from);
}

ir::ValueSet Paths::after(const ir::Values& values) const { return reachable(readers_, values, {}); }

ir::ValueSet Paths::before(const ir::Values& values, const ir::Values& ends) const {
  return reachable(sources_, values, {ends.begin(), ends.end()});
}

ir::ValueSet Paths::reachable(const Edges& edges, ir::Values pending, ir::ValueSet reached) {
  while (!pending.empty()) {
    const ir::Value* value = pending.back();
    pending.pop_back();
    const auto next = edges.find(value);
    if (reached.insert(value).second && next != edges.end()) pending = std::move(pending) + next->second;
  }
  return reached;
}

}  // namespace kiln::frontend
