#include "compiler/tiling/broadcasts/narrow_slices.h"

#include <algorithm>

#include "compiler/analysis/uses.h"
#include "compiler/batching/row_copier.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tiling/broadcasts/oversized.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// The one axis of which a slice takes a run of rows, if that is all it does.
std::optional<int> axisOfRun(const Node& slice) {
  const auto& window = slice.get<Window>();
  Axes axes = axisRange(0, slice.result()->rank());
  std::erase_if(axes, [&](int axis) { return spans(window, slice.operand(0)->shape(), axis); });
  return axes.size() == 1 && window.steps[axes[0]] == 1 ? std::optional(axes[0]) : std::nullopt;
}

class SliceNarrower {
 public:
  SliceNarrower(const Function& function, const Thresholds& thresholds)
      : uses_(*function.body), oversized_(OversizeFinder(function, thresholds).find(*function.body, {})) {}

  std::optional<Values> rewrite(Builder& builder, const Node& node) const {
    const std::optional<int> axis = node.op == Op::Slice ? axisOfRun(node) : std::nullopt;
    if (!axis) return std::nullopt;
    Value* whole = node.operand(0);
    RowCopier copier(node.get<Window>().starts[*axis], node.result()->shape()[*axis]);
    if (!copyRows(builder, copier, whole, whole->shape()[*axis], Sharding::rows(*axis))) return std::nullopt;
    return Values{copier[whole]};
  }

 private:
  bool copyRows(Builder& builder, RowCopier& copier, const Value* value, const Size& extent,
                const Sharding& rows) const {
    if (!oversized_.contains(value) || !uses_.soleUser(value) || !rows.isRows()) return false;
    const Node& node = *value->producer;
    const std::optional<Split> split = splitGiving(node, extent, rows);
    if (!split) return false;
    for (size_t i = 0; i < node.operands.size(); ++i)
      copyRows(builder, copier, node.operand(i), extent, split->inputs[i]);
    copier.copy(builder, node, *split);
    return true;
  }

  Uses uses_;
  ValueSet oversized_;
};

}  // namespace

void narrowSlices(Function& function, const Target& target) {
  const auto isSlice = [](const Node* node) { return node->op == Op::Slice; };
  if (std::ranges::none_of(function.body->nodes, isSlice)) return;
  const SliceNarrower narrower(function, target.thresholds);
  rewriteNodes(function.graph, *function.body, [&](Builder& builder, const Node& node) {
    // A slice inside a region may rely on that region's requirements.
    return builder.region() == function.body ? narrower.rewrite(builder, node) : std::nullopt;
  });
  passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
