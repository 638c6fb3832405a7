#include "compiler/schedule/cpu/pack_operands.h"

#include <utility>

#include "compiler/analysis/costs.h"
#include "compiler/ir/clone.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/ir/type_rules.h"
#include "compiler/ir/walk.h"

namespace kiln::schedule {
namespace {

using namespace analysis;
using namespace ir;

/// One row reads a matrix fastest where it lies, and a narrow one would grow.
bool paysToPack(const Node& product, const Thresholds& thresholds) {
  const Value* matrix = product.operand(1);
  return !readsNarrow(product) && product.result()->shape()[0] != 1 && matrix->rank() == 2 &&
         !matrix->producerIf(Op::Pack) && typical(matrix->shape()[1]) >= thresholds.fewestPackedColumns &&
         typicalCount(matrix) >= thresholds.fewestPackedElements &&
         typical(matrix->type.bytes()) <= thresholds.mostPackedBytes;
}

/// Whether a view inside a region could as well be taken outside it.
bool canLeave(const Node& view) {
  return view.op == Op::Transpose || (statesOnlyConstantSizes(view) && !reliesOnRequirements(view));
}

void packCaptures(Builder& outside, const Region& body, const Thresholds& thresholds) {
  const Values captures = capturesOf(body);
  ValueSet invariant(captures.begin(), captures.end());
  Cloner lifted;  // Most of these views are never used, and go with the dead code.
  forEachNode(body, [&](Node& node) {
    if (isView(node) && invariant.contains(node.operand(0)) && canLeave(node)) {
      lifted.clone(outside, node);
      invariant.insert(node.result());
    } else if (node.op == Op::Matmul && invariant.contains(node.operand(1)) && paysToPack(node, thresholds)) {
      outside.origin = node.origin;
      node.operands[1] = outside.add(Op::Pack, {lifted[node.operand(1)]});
    }
  });
}

void packIn(Graph& graph, Region& region, const Thresholds& thresholds) {
  Builder builder(graph, &region);
  for (Node* node : std::exchange(region.nodes, {})) {
    for (Region* inner : node->regions) {
      if (node->op != Op::If) packCaptures(builder, *inner, thresholds);
      packIn(graph, *inner, thresholds);
    }
    region.nodes.push_back(node);
  }
}

}  // namespace

void packOperands(Function& function, const Target& target) {
  packIn(function.graph, *function.body, target.thresholds);
}

}  // namespace kiln::schedule
