#include "compiler/tiling/broadcasts/phases.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "compiler/analysis/comparisons.h"
#include "compiler/tiling/broadcasts/phase.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A phase stops growing after this many nodes without a sink, which keeps the search linear.
constexpr int kMostNodesBetweenSinks = 300;

class PhaseGrouper {
 public:
  PhaseGrouper(const Region& region, const OversizeFinder& finder, const NodeSet& exempt,
               const TileBounds& bounds, Variant variant, ValueSet& stored)
      : exempt_(exempt),
        bounds_(bounds),
        stored_(stored),
        oversized_(finder.find(region, stored)),
        pending_(region.nodes.begin(), region.nodes.end()),
        ledger_(variant, oversized_, stored) {
    for (const Value* value : oversized_) shapes_.insert(value->shape());
    for (const Node* node : region.nodes)
      for (const Value* term : comparedFloats(*node)) compared_.insert(term);
  }

  /// Adds to `stored` what turns out to need that. If there was any, the result is of no use.
  Phases run() && {
    while (!pending_.empty()) {
      Node** node = std::get_if<Node*>(&pending_.front());
      std::optional<RowGroup> best = node && isSeed(**node) ? bestFrom(**node) : std::nullopt;
      const bool isTiled = best && !isOneSweep(*best);
      if (best) ledger_.add(*best);
      if (isTiled) {
        accept(std::move(*best));
      } else {
        items_.push_back(std::move(pending_.front()));
        pending_.pop_front();
      }
    }
    return {std::move(items_), std::move(ledger_.repeats)};
  }

 private:
  bool isSeed(const Node& node) const {
    return anyIn(node.operands, oversized_) && !anyIn(node.results, oversized_) && !exempt_.contains(&node);
  }

  /// The ways to cut an oversized operand: along each axis, or each factor of one that a reshape has merged.
  std::vector<std::pair<Size, Sharding>> cutsOf(const Value* value) const {
    std::vector<std::pair<Size, Sharding>> cuts;
    for (int axis = 0; axis < value->rank(); ++axis) {
      cuts.emplace_back(value->shape()[axis], Sharding::rows(axis));
      for (const Shape& factors : factoringsOf(value->shape()[axis])) {
        for (auto factor = factors.begin(); factor != factors.end(); ++factor) {
          cuts.emplace_back(*factor, Sharding{Sharding::Kind::Rows,
                                              axis,
                                              {},
                                              elementCount({factors.begin(), factor}),
                                              elementCount({factor + 1, factors.end()})});
        }
      }
    }
    std::erase_if(cuts,
                  [&](const auto& cut) { return bounds_.isCut(cut.first) || provablyAtMost(cut.first, 1); });
    return cuts;
  }

  std::set<Shape> factoringsOf(const Size& size) const {
    std::set<Shape> factorings;
    for (const Shape& shape : shapes_) {
      for (auto first = shape.begin(); first != shape.end(); ++first)
        for (auto last = first + 1; last != shape.end(); ++last)
          if (elementCount({first, last + 1}) == size) factorings.emplace(first, last + 1);
    }
    return factorings;
  }

  /// In order: an extreme that is cut forces its operand to be stored, each tile repeats what they all share,
  /// and more sinks mean fewer phases. Among equals, the outermost axis of the oversized values wins.
  std::tuple<bool, bool, int, int, int> meritOf(const RowGroup& group) const {
    constexpr int kCheapCost = 2;
    bool keepsExtremesWhole = true, sharesLittle = true;
    int sinks = 0, columns = 0, depth = 0;
    for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
      sinks += isSeed(*node);
      keepsExtremesWhole &= !split.results[0].isPartial() || !anyIn(node->results, compared_);
      if (isView(*node) || !anyIn(node->results, oversized_)) continue;
      if (split.results[0].isReplicated() && longAxes(node->result()->shape()).size() > 1)
        sharesLittle &= infoOf(node->op).cost <= kCheapCost;
      columns += cutsColumns(node->result(), split.results[0]);
      depth += split.results[0].axis + int{split.results[0].outer != 1};
    }
    return {keepsExtremesWhole, sharesLittle, sinks, -columns, -depth};
  }

  std::optional<RowGroup> bestFrom(Node& seed) {
    const auto isOversized = [&](const Value* value) { return oversized_.contains(value); };
    const auto operand = std::ranges::find_if(seed.operands, isOversized);
    std::optional<RowGroup> best;
    for (const auto& [extent, rows] : cutsOf(*operand)) {
      const std::optional<Split> split = splitReading(seed, extent, operand - seed.operands.begin(), rows);
      Phase trial(extent, oversized_);
      if (!split || !trial.join(seed, *split)) continue;
      grow(trial, seed);
      // A sink that came before any sign of how to cut it can join a second try.
      Phase phase = trial.again();
      phase.join(seed, *split);
      grow(phase, seed);
      RowGroup group = std::move(phase).finish();
      if (!best || meritOf(group) > meritOf(*best)) best = std::move(group);
    }
    if (!best) std::ranges::copy_if(seed.operands, std::inserter(stored_, stored_.end()), isOversized);
    return best;
  }

  /// Whether a sink reads more than a list, such as one of indices.
  bool readsMatrices(const Node& sink) const {
    return std::ranges::any_of(sink.operands, [&](const Value* operand) {
      return oversized_.contains(operand) && longAxes(operand->shape()).size() > 1;
    });
  }

  /// A list says little about how to cut what is made from it, so its phase leaves that to a later seed.
  void grow(Phase& phase, const Node& seed) const {
    ValueSet following(seed.results.begin(), seed.results.end());
    bool effectIsLate = false;
    int idle = 0;
    for (const NodeOrGroup& item : pending_ | std::views::drop(1)) {
      if (++idle > kMostNodesBetweenSinks || !std::holds_alternative<Node*>(item)) break;
      Node* node = std::get<Node*>(item);
      const bool follows = anyIn(inputsOf(*node), following) || (effectIsLate && hasEffect(*node));
      const bool mayLink = follows && !anyIn(node->operands, oversized_) && !anyIn(node->results, oversized_);
      const bool maySink = isSeed(*node) && (readsMatrices(seed) || !readsMatrices(*node));
      // An extreme that is compared with its elements must be whole in the tile that does so.
      const bool joins = (maySink || mayLink) && phase.follow(*node, !anyIn(node->results, compared_));
      if (joins && !mayLink) idle = 0;
      if (!follows && !joins) continue;
      following.insert(node->results.begin(), node->results.end());
      effectIsLate |= hasEffect(*node);
      if (!joins) phase.postpone(*node);
    }
  }

  /// Fusion stores nothing of such a group anyway, if it is the only one to keep the original nodes.
  bool isOneSweep(const RowGroup& group) const {
    const auto sweeps = [&](const Member& member) {
      const Node& node = *member.node;
      if (ledger_.hasMade(node)) return false;
      return infoOf(node.op).lowering == Lowering::Fused || (isView(node) && node.op != Op::Reshape);
    };
    const auto ends = [](const Member& member) {
      return member.node->op == Op::Reduce || member.node->op == Op::Broadcast;
    };
    return std::ranges::all_of(group.members, sweeps) && std::ranges::count_if(group.members, ends) == 1;
  }

  /// What does not follow from the group goes before it, as far as its last member.
  void accept(RowGroup group) {
    NodeSet moved;
    for (const Member& member : group.members)
      if (!anyIn(member.node->results, oversized_)) moved.insert(member.node);
    std::vector<Node*> before, after;
    ValueSet following;
    bool effectIsLate = false;
    for (size_t left = moved.size(); left > 0; pending_.pop_front()) {
      Node* node = std::get<Node*>(pending_.front());
      if (moved.contains(node) || anyIn(inputsOf(*node), following) || (effectIsLate && hasEffect(*node))) {
        following.insert(node->results.begin(), node->results.end());
        effectIsLate |= hasEffect(*node);
        left -= moved.count(node);
        if (!anyIn(node->results, group.escaping)) after.push_back(node);
      } else {
        before.push_back(node);
      }
    }
    pending_.insert(pending_.begin(), after.begin(), after.end());
    for (Member& member : group.members) member.isAlsoUsedOutside = false;  // Those have kept their places.
    pending_.emplace_front(std::move(group));
    pending_.insert(pending_.begin(), before.begin(), before.end());
  }

  const NodeSet& exempt_;
  const TileBounds& bounds_;
  ValueSet& stored_;
  ValueSet oversized_;
  std::set<Shape> shapes_;
  ValueSet compared_;
  std::deque<NodeOrGroup> pending_;
  std::vector<NodeOrGroup> items_;
  RepeatLedger ledger_;
};

}  // namespace

Phases groupPhases(const Region& region, const OversizeFinder& finder, const NodeSet& exempt,
                   const TileBounds& bounds, Variant variant) {
  bool wereCostly = false;
  for (ValueSet stored;;) {
    const size_t before = stored.size();
    Phases phases = PhaseGrouper(region, finder, exempt, bounds, variant, stored).run();
    wereCostly |= phases.repeats.wereCostly;
    phases.repeats.wereCostly = wereCostly;
    if (stored.size() == before) return phases;
  }
}

}  // namespace kiln::tiling
