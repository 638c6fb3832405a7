#include "compiler/tiling/broadcasts/tile_broadcasts.h"

#include <algorithm>

#include "compiler/analysis/recomputations.h"
#include "compiler/analysis/size_conditions.h"
#include "compiler/analysis/state_versions.h"
#include "compiler/passes/dead_code.h"
#include "compiler/passes/variants.h"
#include "compiler/tapes/survey.h"
#include "compiler/tiling/broadcasts/build_phase.h"
#include "compiler/tiling/broadcasts/phases.h"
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

/// Whether it is a branch whose first arm stores oversized values, in the calls that find them small.
bool isChosenByQuota(const Node& node) { return mentions(choiceOf(node), kQuotaSymbol); }

/// The places of the first and last nodes that touch oversized values. There are none if a loop lies between,
/// whose tape could not be checkpointed across a branch.
std::optional<std::pair<size_t, size_t>> spanOf(const Region& region, const ValueSet& oversized) {
  const auto isInvolved = [&](const Node* node) {
    return anyIn(node->results, oversized) || anyIn(node->operands, oversized);
  };
  const auto first = std::ranges::find_if(region.nodes, isInvolved);
  const auto end = std::find_if(region.nodes.rbegin(), region.nodes.rend(), isInvolved).base();
  if (std::any_of(first, end, [](const Node* node) { return holdsLoop(*node); })) return std::nullopt;
  return std::pair(first - region.nodes.begin(), end - region.nodes.begin() - 1);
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
    bool isKnownLarge = false;
  };

  std::vector<Scope> scopesWithin(const std::vector<Scope>& level) const {
    std::vector<Scope> inner;
    for (const Scope& scope : level) {
      for (const Node* node : scope.region->nodes) {
        if (node->regions.empty() || (precedesRowTiling_ && node->op == Op::Loop)) continue;
        for (int i = isChosenByQuota(*node) ? 1 : 0; i < node->regions.size(); ++i)
          inner.push_back({node->regions[i], scope.awaitsRowTiling && node->op == Op::If,
                           scope.nesting.within(*node, i), scope.isKnownLarge || isChosenByQuota(*node)});
      }
    }
    return inner;
  }

  /// `tileRows` makes larger groups, which keep their small values in the cache too.
  NodeSet enclosedByRowTiles(const Region& region, const ValueSet& oversized) const {
    NodeSet nodes;
    const ValueSet tapes = tapes::surveyTapes(function_).replayable;
    const ValueSet inPlace = analysis::stateWrittenInPlace(function_, thresholds_.tileBytes);
    for (const NodeOrGroup& item :
         groupRows(region, policyFor(Grouping::All, thresholds_), tapes, inPlace, bounds_)) {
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
    const Variant variant = scope.nesting.variant();
    Phases phases =
        groupPhases(region, finder_, exempt, bounds_, variant == Variant::Only ? Variant::Fast : variant);
    if (variant == Variant::Only && phases.repeats.wereCostly) {
      const auto span = spanOf(region, oversized);
      if (span && passes::splitIntoVariants(function_, region, span->first, span->second)) return true;
      phases = groupPhases(region, finder_, exempt, bounds_, variant);
    }
    const bool maySplit = variant != Variant::Lean && !scope.isKnownLarge && !phases.repeats.nodes.empty();
    if (maySplit && storeWhereSmall(region, oversized)) return true;
    for (const Node* node : phases.repeats.nodes) log_.noteWork(*node, scope.nesting);
    for (const Value* value : phases.repeats.notKept) log_.noteBytes(*value, scope.nesting);
    region.nodes.clear();
    bool hasChanged = false;
    for (const NodeOrGroup& item : phases.items) {
      if (const auto* group = std::get_if<RowGroup>(&item)) {
        buildPhase(function_.graph, region, *group, bounds_, thresholds_);
        hasChanged = true;
      } else {
        region.nodes.push_back(std::get<Node*>(item));
      }
    }
    return hasChanged;
  }

  /// Values that fit a cache are quicker to read again than to compute again.
  bool storeWhereSmall(Region& region, const ValueSet& oversized) {
    Size largest;
    for (const Node* node : region.nodes) {
      if (anyIn(node->results, oversized) && !isView(*node))
        largest = maximum(largest, bounds_.atMost(node->result()->type.bytes()));
    }
    const auto span = spanOf(region, oversized);
    return span && !provablyAtMost(thresholds_.mostCachedBytes, largest) &&
           passes::splitInTwo(
               function_.graph, region, span->first, span->second,
               minimum(floorDiv(Size::symbol(kQuotaSymbol), 2), thresholds_.mostCachedBytes) - largest);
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
