#include "compiler/onnx/node_order.h"

#include <set>
#include <unordered_map>

namespace kiln::onnx {
namespace {

/// A node's inputs, and what its graphs read from around them.
std::vector<std::string> namesReadBy(const Node& node) {
  std::vector<std::string> names = node.inputs;
  for (const Graph* graph : subgraphsOf(node)) {
    std::set<std::string> outer(graph->outputs.begin(), graph->outputs.end());
    for (const Node& inner : graph->nodes)
      for (std::string& name : namesReadBy(inner)) outer.insert(std::move(name));
    for (const Input& input : graph->inputs) outer.erase(input.name);
    for (const Initializer& initializer : graph->initializers) outer.erase(initializer.name);
    for (const Node& inner : graph->nodes)
      for (const std::string& name : inner.outputs) outer.erase(name);
    names.insert(names.end(), outer.begin(), outer.end());
  }
  return names;
}

}  // namespace

std::vector<Node> sortedTopologically(std::vector<Node> nodes) {
  std::unordered_map<std::string, size_t> makers;
  for (size_t i = 0; i < nodes.size(); ++i)
    for (const std::string& name : nodes[i].outputs)
      if (!name.empty()) makers.emplace(name, i);

  // A search in depth, without recursion. A cycle is left for the translation to report.
  std::vector<Node> sorted;
  std::vector<bool> isReached(nodes.size());
  std::vector<std::pair<size_t, std::vector<std::string>>> waiting;
  const auto reach = [&](size_t node) {
    if (!isReached[node]) waiting.emplace_back(node, namesReadBy(nodes[node]));
    isReached[node] = true;
  };
  for (size_t first = 0; first < nodes.size(); ++first) {
    reach(first);
    while (!waiting.empty()) {
      auto& [node, names] = waiting.back();
      if (names.empty()) {
        sorted.push_back(std::move(nodes[node]));
        waiting.pop_back();
        continue;
      }
      const auto maker = makers.find(names.back());
      names.pop_back();
      if (maker != makers.end()) reach(maker->second);
    }
  }
  return sorted;
}

}  // namespace kiln::onnx
