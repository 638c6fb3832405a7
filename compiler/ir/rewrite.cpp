#include "compiler/ir/rewrite.h"

#include <utility>

#include "compiler/ir/clone.h"

namespace kiln::ir {
namespace {

void rewriteRegion(Graph& graph, Region& region, const Rewrite& rewrite, Cloner& replacements) {
  for (Node* node : std::exchange(region.nodes, {})) {
    node->operands = replacements[node->operands];
    for (Region* inner : node->regions) rewriteRegion(graph, *inner, rewrite, replacements);

    Builder builder(graph, &region, node->origin);
    const std::optional<Values> results = rewrite(builder, *node);
    if (!results) {
      region.nodes.push_back(node);
      continue;
    }
    replacements.map(node->results, *results);
    for (size_t i = 0; i < node->results.size(); ++i) {
      if ((*results)[i]->name.empty()) (*results)[i]->name = node->results[i]->name;
    }
  }
  region.results = replacements[region.results];
}

}  // namespace

void rewriteNodes(Graph& graph, Region& region, const Rewrite& rewrite) {
  Cloner replacements;
  rewriteRegion(graph, region, rewrite, replacements);
}

}  // namespace kiln::ir
