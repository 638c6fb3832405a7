#include "compiler/tiling/rows/tile_rows.h"

#include <algorithm>

#include "compiler/analysis/state_versions.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/rows/build_tiles.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// Whether a dim is the width of a matrix that a loop carries. If that loop could not be cut along it, it
/// counts features, which are too few to share out at every step.
bool isWidthOfState(const Size& extent, const Node& loop) {
  return !extent.isConstant() && std::ranges::any_of(carriesOf(loop), [&](const Carry& carry) {
    return carry.current->rank() > 1 && carry.current->shape().back() == extent;
  });
}

class RowTiler {
 public:
  RowTiler(Function& function, const Thresholds& thresholds)
      : graph_(function.graph),
        thresholds_(thresholds),
        bounds_(function),
        tapes_(tapes::surveyTapes(function).replayable),
        inPlace_(stateWrittenInPlace(function, thresholds.tileBytes)) {}

  /// `loop` is the innermost around the region, if any.
  void tile(Region& region, Grouping grouping, const Node* loop = nullptr) {
    const std::vector<NodeOrGroup> items =
        groupRows(region, policyFor(grouping, thresholds_), tapes_, inPlace_, bounds_);
    region.nodes.clear();
    for (const NodeOrGroup& item : items) {
      const auto* group = std::get_if<RowGroup>(&item);
      if (!group) {
        keep(region, *std::get<Node*>(item), grouping, loop);
      } else if (loop && isWidthOfState(group->extent, *loop)) {
        for (const Member& member : group->members) keep(region, *member.node, grouping, loop);
      } else {
        build(region, *group, grouping != Grouping::Locality);
      }
    }
  }

  /// Finds the loops that no parallel tile holds.
  void tileSteps(Region& region, bool isStep) {
    for (Node* node : region.nodes) {
      if (isParallelTile(*node)) continue;
      for (Region* inner : node->regions) tileSteps(*inner, isStep || node->op == Op::Loop);
    }
    if (!isStep) return;
    // A step that writes a few rows of a large carry must not come to copy it, as it would if a tile held the
    // write, or took a read past it.
    ValueSet written;
    for (const Node* node : region.nodes)
      if (isWrite(*node) && !uniformConstant(node->operand(0))) written.insert(node->operand(0));
    for (const Node* node : region.nodes) {
      const auto isWritten = [&](const Value* operand) {
        return written.contains(operand) || written.contains(behindViews(operand));
      };
      if (std::ranges::any_of(node->operands, isWritten))
        inPlace_.insert(node->results.begin(), node->results.end());
    }
    tile(region, Grouping::Step);
  }

 private:
  void keep(Region& region, Node& node, Grouping grouping, const Node* loop) {
    region.nodes.push_back(&node);
    if (isParallelTile(node) || grouping == Grouping::Locality || grouping == Grouping::Step) return;
    // A step's own kernels are left for `batchSteps`.
    for (Region* inner : node.regions)
      tile(*inner, node.op == Op::If ? grouping : Grouping::Loops, node.op == Op::Loop ? &node : loop);
  }

  void build(Region& region, const RowGroup& group, bool inParallel) {
    const Tiling tiling{.rows = bounds_.atMost(rowsPerTile(group, thresholds_)),
                        .isParallel = inParallel,
                        .cutsParts = !group.hasLoop() && gainsFromCache(group)};
    const auto [done, results] =
        buildTiles({graph_, &region, originOf(group)}, group, tiling, bounds_, thresholds_);
    takePlaceOf(group, results);
    for (const Member& member : group.members)
      if (member.isAlsoUsedOutside) region.nodes.push_back(member.node);
    const bool isFlat = std::ranges::all_of(done.form.outputAxes, &std::optional<int>::has_value);
    if (isFlat && hasHugeRows(group, thresholds_)) tile(*done.body, Grouping::Locality);
  }

  Graph& graph_;
  const Thresholds& thresholds_;
  TileBounds bounds_;
  ValueSet tapes_;
  ValueSet inPlace_;
};

}  // namespace

void tileRows(Function& function, const Target& target) {
  RowTiler(function, target.thresholds).tile(*function.body, Grouping::All);
  passes::removeDeadCode(function);
}

void tileLoopRows(Function& function, const Target& target) {
  RowTiler(function, target.thresholds).tile(*function.body, Grouping::Loops);
  passes::removeDeadCode(function);
}

void tileStepRows(Function& function, const Target& target) {
  RowTiler(function, target.thresholds).tileSteps(*function.body, false);
  passes::removeDeadCode(function);
}

}  // namespace kiln::tiling
