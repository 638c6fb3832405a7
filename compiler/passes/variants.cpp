#include "compiler/passes/variants.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/costs.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

using namespace ir;

namespace {

constexpr int kMostDuplicatedNodes = 800;

/// What costs nothing where it is, and would be stored if a branch gave it.
bool isRemadeAfterBranch(const Node& node) {
  return isView(node) || (node.results.size() == 1 && analysis::isFormula(node.result()));
}

}  // namespace

Node* splitInTwo(Graph& graph, Region& region, size_t first, size_t last, const Size& choice) {
  const std::vector<Node*> span(region.nodes.begin() + first, region.nodes.begin() + last + 1);
  int count = 0;
  forEachNode({.nodes = span}, [&](const Node&) { ++count; });
  if (count > kMostDuplicatedNodes) return nullptr;

  Region rest{{}, {region.nodes.begin() + last + 1, region.nodes.end()}, region.results};
  const Values read = capturesOf(rest);
  ValueSet wanted(read.begin(), read.end());
  Values given;
  std::vector<const Node*> remade;
  for (const Node* node : std::views::reverse(span)) {
    if (anyIn(node->results, wanted) && isRemadeAfterBranch(*node)) {
      remade.push_back(node);
      wanted.insert(node->operands.begin(), node->operands.end());
    } else {
      std::ranges::copy_if(node->results, std::back_inserter(given),
                           [&](Value* value) { return wanted.contains(value); });
    }
  }

  region.nodes.resize(first);
  Builder builder(graph, &region, span.back()->origin);
  Builder copied = builder.nested(), moved = builder.nested();
  Cloner copies, after;
  for (Node* node : span) {
    // What follows may rely on a requirement too.
    (node->op == Op::Require ? region : *moved.region()).nodes.push_back(node);
    if (node->op != Op::Require) copies.clone(copied, *node);
  }
  copied.region()->results = copies[given];
  moved.region()->results = given;
  Value* isChosen = builder.add(Op::Less, {builder.sizeValue(0), builder.sizeValue(choice)});
  Node* branch = builder.branch(isChosen, copied.region(), moved.region());
  after.map(given, branch->results);
  for (Value* value : given) after[value]->name = value->name;
  for (const Node* node : std::views::reverse(remade)) after.clone(builder, *node);
  replaceUses(rest, [&](Value* value) { return after[value]; });
  region.nodes.insert(region.nodes.end(), rest.nodes.begin(), rest.nodes.end());
  region.results = rest.results;
  return branch;
}

Node* splitIntoVariants(Function& function, Region& region, size_t first, size_t last) {
  Node* branch = splitInTwo(function.graph, region, first, last, Size::symbol(kLeanSymbol));
  function.hasLeanVariant |= branch != nullptr;
  return branch;
}

Node* splitThroughDerivatives(Function& function, size_t last) {
  const std::vector<Node*>& nodes = function.body->nodes;
  for (size_t place = last; place < nodes.size(); ++place)
    if (takesDerivatives({.nodes = {nodes[place]}})) last = place;
  return splitIntoVariants(function, *function.body, 0, last);
}

}  // namespace kiln::passes
