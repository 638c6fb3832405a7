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

class RowTiler {
 public:
  RowTiler(Function& function, const Thresholds& thresholds)
      : graph_(function.graph),
        thresholds_(thresholds),
        bounds_(function),
        tapes_(tapes::surveyTapes(function).replayable),
        inPlace_(stateWrittenInPlace(function, thresholds.tileBytes)) {}

  void tile(Region& region, Grouping grouping) {
    const std::vector<NodeOrGroup> items =
        groupRows(region, grouping, tapes_, inPlace_, bounds_, thresholds_);
    region.nodes.clear();
    for (const NodeOrGroup& item : items) {
      if (const auto* group = std::get_if<RowGroup>(&item)) {
        build(region, *group, grouping != Grouping::Locality);
        continue;
      }
      // A step's own kernels are left for `batchSteps`.
      Node* node = region.nodes.emplace_back(std::get<Node*>(item));
      if (node->op == Op::Tile && node->get<TileForm>().parallel) continue;
      if (grouping == Grouping::Locality || grouping == Grouping::Step) continue;
      for (Region* inner : node->regions) tile(*inner, node->op == Op::If ? grouping : Grouping::Loops);
    }
  }

  /// Finds the loops that no parallel tile holds.
  void tileSteps(Region& region, bool isStep) {
    for (Node* node : region.nodes) {
      if (node->op == Op::Tile && node->get<TileForm>().parallel) continue;
      for (Region* inner : node->regions) tileSteps(*inner, isStep || node->op == Op::Loop);
    }
    if (!isStep) return;
    // A step that writes a few rows of a large carry must not come to copy it.
    for (const Node* node : region.nodes)
      if (isWrite(*node) && !uniformConstant(node->operand(0))) inPlace_.insert(node->result());
    tile(region, Grouping::Step);
  }

 private:
  void build(Region& region, const RowGroup& group, bool isParallel) {
    const Tiling tiling{.rows = bounds_.atMost(rowsPerTile(group, thresholds_)),
                        .isParallel = isParallel,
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
  RowTiler(function, target.thresholds)
      .tile(*function.body, target.thresholds.tilesForCache ? Grouping::All : Grouping::Loops);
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
