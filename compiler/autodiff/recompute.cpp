#include "compiler/autodiff/recompute.h"

namespace kiln::autodiff {

using namespace ir;

namespace {

void markAsRecomputed(Node& node) {
  node.origin.derivative = true;
  for (Region* region : node.regions) {
    std::erase_if(region->nodes, [](const Node* inner) { return inner->op == Op::Check; });
    for (Node* inner : region->nodes) markAsRecomputed(*inner);
  }
}

}  // namespace

void recompute(Builder& builder, Cloner& copies, const Node& node) {
  if (node.op != Op::Check) markAsRecomputed(*copies.clone(builder, node));
}

Builder builderFor(const Builder& builder, const Node& node) {
  Builder derived(builder.graph(), builder.region(), node.origin);
  derived.origin.derivative = true;
  derived.origin.asWritten = false;
  return derived;
}

}  // namespace kiln::autodiff
