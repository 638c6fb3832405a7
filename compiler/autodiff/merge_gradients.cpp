#include "compiler/autodiff/merge_gradients.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "compiler/ir/builder.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

bool haveOneCotangent(const Node& a, const Node& b) {
  const Literal *first = uniformConstant(a.operand(1)), *second = uniformConstant(b.operand(1));
  return a.operand(1) == b.operand(1) || (first && second && *first == *second);
}

void mergeIn(Region& region) {
  std::unordered_map<const Node*, size_t> places;
  std::unordered_map<const Value*, std::vector<Node*>> requestsFor;
  const auto isNewTo = [&](const Node* request, const Value* variable) {
    const auto place = places.find(variable->producer);
    return (place == places.end() || place->second < places[request]) &&
           std::ranges::count(request->operands, variable) == 0;
  };
  bool followsLoop = false;
  for (Node* node : std::exchange(region.nodes, {})) {
    for (Region* inner : node->regions) mergeIn(*inner);
    followsLoop |= holdsLoop(*node);
    if (node->op == Op::Vjp && followsLoop) {
      const Values variables = variablesOf(*node);
      std::vector<Node*>& earlier = requestsFor[node->operand(0)];
      const auto host = std::ranges::find_if(earlier, [&](const Node* request) {
        return haveOneCotangent(*request, *node) &&
               std::ranges::all_of(variables,
                                   [&](const Value* variable) { return isNewTo(request, variable); });
      });
      if (host != earlier.end()) {
        (*host)->operands = (*host)->operands + variables;
        (*host)->results = (*host)->results + node->results;
        for (Value* result : node->results) result->producer = *host;
        continue;
      }
      earlier.push_back(node);
    }
    places[node] = region.nodes.size();
    region.nodes.push_back(node);
  }
}

}  // namespace

void mergeGradients(Function& function) { mergeIn(*function.body); }

}  // namespace kiln::autodiff
