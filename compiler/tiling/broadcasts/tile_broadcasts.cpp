#include "compiler/tiling/broadcasts/tile_broadcasts.h"

#include <algorithm>

#include "compiler/analysis/recomputations.h"
#include "compiler/passes/dead_code.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/broadcasts/phases.h"
#include "compiler/tiling/rows/build_tiles.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace ir;

/// Whether no oversized value enters or leaves a group.
bool encloses(const RowGroup& group, const ValueSet& oversized) {
  ValueSet made;
  for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
    for (const Value* input : node->operands)
      if (oversized.contains(input) && !made.contains(input)) return false;
    for (const Value* result : node->results) {
      if (oversized.contains(result) && (isAlsoUsedOutside || group.escaping.contains(result))) return false;
      made.insert(result);
    }
  }
  return true;
}

class BroadcastTiler {
 public:
  BroadcastTiler(Function& function, const Thresholds& thresholds, bool precedesRowTiling)
      : function_(function),
        thresholds_(thresholds),
        precedesRowTiling_(precedesRowTiling),
        finder_(function, thresholds),
        bounds_(function),
        log_(function, bounds_) {}

  /// Goes a level at a time, since what a tile holds is known only once its dead outputs are gone.
  void run() {
    for (std::vector<Scope> level{{function_.body, precedesRowTiling_}}; !level.empty();) {
      bool hasChanged = false;
      for (const Scope& scope : level) hasChanged |= tile(scope);
      if (hasChanged) passes::removeDeadCode(function_);
      level = scopesWithin(level);
    }
  }

 private:
  struct Scope {
    Region* region;
    bool awaitsRowTiling;
    Nesting nesting;
  };

  std::vector<Scope> scopesWithin(const std::vector<Scope>& level) const {
    std::vector<Scope> inner;
    for (const Scope& scope : level) {
      for (const Node* node : scope.region->nodes) {
        if (precedesRowTiling_ && node->op == Op::Loop) continue;
        for (Region* region : node->regions)
          inner.push_back({region, scope.awaitsRowTiling && node->op == Op::If, scope.nesting.within(*node)});
      }
    }
    return inner;
  }

  /// `tileRows` makes larger groups, which keep their small values in the cache too.
  NodeSet enclosedByRowTiles(const Region& region, const ValueSet& oversized) const {
    NodeSet nodes;
    const ValueSet tapes = tapes::surveyTapes(function_).replayable;
    for (const NodeOrGroup& item : groupRows(region, Grouping::All, tapes, bounds_, thresholds_)) {
      const auto* group = std::get_if<RowGroup>(&item);
      if (!group || !encloses(*group, oversized) || hasHugeRows(*group, thresholds_)) continue;
      for (const Member& member : group->members) nodes.insert(member.node);
    }
    return nodes;
  }

  bool tile(const Scope& scope) {
    Region& region = *scope.region;
    const ValueSet oversized = finder_.find(region, {});
    if (oversized.empty()) return false;
    const NodeSet exempt = scope.awaitsRowTiling && thresholds_.tilesForCache
                               ? enclosedByRowTiles(region, oversized)
                               : NodeSet{};
    const Phases phases = groupPhases(region, finder_, exempt, bounds_);
    for (const Node* node : phases.repeated) log_.noteWork(*node, scope.nesting);
    for (const Value* value : phases.notKept) log_.noteBytes(*value);
    region.nodes.clear();
    bool hasChanged = false;
    for (const NodeOrGroup& item : phases.items) {
      if (const auto* group = std::get_if<RowGroup>(&item)) {
        // A GPU spreads each kernel of a tile over all its threads.
        const Tiling tiling{.rows = rowsWithinQuota(*group, bounds_, thresholds_),
                            .isParallel = thresholds_.tilesForCache,
                            .cutsParts = true};
        buildTiles(function_.graph, region, *group, tiling, bounds_, thresholds_);
        hasChanged = true;
      } else {
        region.nodes.push_back(std::get<Node*>(item));
      }
    }
    return hasChanged;
  }

  Function& function_;
  const Thresholds& thresholds_;
  bool precedesRowTiling_;
  OversizeFinder finder_;
  TileBounds bounds_;
  RecomputationLog log_;
};

}  // namespace

void tileBroadcasts(Function& function, const Target& target) {
  BroadcastTiler(function, target.thresholds, true).run();
}

void tileInnerBroadcasts(Function& function, const Target& target) {
  BroadcastTiler(function, target.thresholds, false).run();
}

}  // namespace kiln::tiling
