#include "compiler/batching/splits.h"

#include "compiler/batching/loop_splits.h"
#include "compiler/ir/axis_rules.h"

namespace kiln::batching {
namespace {

using namespace ir;

Split splitAlong(const Node& node, const Index& index) {
  const Sharding result =
      index.isReduced() ? Sharding::partial(index.combiner) : Sharding::rows(index.result);
  Split split{index.extent, {}, std::vector(node.results.size(), result), index.positions};
  for (const int axis : index.operands)
    split.inputs.push_back(axis == Index::kAbsent ? Sharding{} : Sharding::rows(axis));
  if (index.addsToFirstOperand) split.inputs[0] = result;
  return split;
}

}  // namespace

std::vector<Split> splitsOf(const Node& node) {
  if (node.op == Op::Loop) return splitsOfLoop(node);
  std::vector<Split> splits;
  for (const Index& index : indicesOf(node)) splits.push_back(splitAlong(node, index));
  return splits;
}

}  // namespace kiln::batching
