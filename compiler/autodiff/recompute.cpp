#include "compiler/autodiff/recompute.h"

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::autodiff {

using namespace ir;

void markAsDerivative(Node& node) {
  forEachNode({.nodes = {&node}}, [](Node& inner) { inner.origin.derivative = true; });
}

void recompute(Builder& builder, Cloner& copies, const Node& node) {
  if (node.op == Op::Check) return;
  Node& copy = *copies.clone(builder, node);
  dropChecks(copy);
  markAsDerivative(copy);
}

Builder builderFor(const Builder& builder, const Node& node) {
  Builder derived(builder.graph(), builder.region(), node.origin);
  derived.origin.derivative = true;
  derived.origin.asWritten = false;
  return derived;
}

}  // namespace kiln::autodiff
