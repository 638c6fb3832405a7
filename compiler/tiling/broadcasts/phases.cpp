#include "compiler/tiling/broadcasts/phases.h"

#include <algorithm>
#include <deque>
#include <ranges>

#include "compiler/analysis/costs.h"
#include "compiler/tiling/rows/row_costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A phase stops growing after this many nodes without a sink, which keeps the search linear.
constexpr int kMostNodesBetweenSinks = 300;

/// The work for each element that is worth repeating: any number of times, or else a few times. It may be
/// more where the value grows with a dim that none of its sources has.
constexpr double kNegligibleWork = 8;
constexpr double kMostRepeatedWork = 160;
constexpr double kMostRepeatedWorkOfPairs = 640;
constexpr int kMostRepeats = 3;
/// What a dim counts as in the work of one element, where it is the width of a point or of a head.
constexpr double kTypicalWidth = 64;

double narrowEstimate(const Size& size) {
  return estimate(size, [](const std::string&) { return kTypicalWidth; });
}

/// A product over a dim may be a layer of any width, so there is room for only one.
double likelyWork(const Node& node) {
  const bool isOverDim = node.op == Op::Matmul && !node.operand(0)->shape().back().isConstant();
  return narrowEstimate(workOf(node)) * (isOverDim ? kMostRepeatedWorkOfPairs / 2 / kTypicalWidth : 1);
}

/// A phase that is being tried along one axis.
class Phase {
 public:
  Phase(Size extent, const ValueSet& oversized) : extent_(std::move(extent)), oversized_(oversized) {}

  /// Takes in a node with what it needs, if all of that can be cut.
  bool join(Node& node, const Split& split) {
    const size_t before = members_.size();
    if (add(node, split)) return true;
    for (; members_.size() > before; members_.pop_back())
      for (const Value* result : members_.back().node->results) shardings_[result].pop_back();
    return false;
  }

  /// Takes in a sink or a link, cut as the members that it follows from are.
  bool follow(Node& node) {
    for (size_t i = 0; i < node.operands.size(); ++i) {
      const std::optional<Split> split = splitFollowing(node, i);
      if (split && (isSink(node) || isLink(node, *split)) && join(node, *split)) return true;
    }
    return false;
  }

  void postpone(const Node& node) { late_.insert(node.results.begin(), node.results.end()); }

  /// Drops the links that lead to no sink.
  RowGroup finish() && {
    RowGroup group{extent_};
    ValueSet wanted;
    for (Member& member : std::views::reverse(members_)) {
      const Node& node = *member.node;
      if (!isSink(node) && !anyIn(node.results, wanted)) continue;
      wanted.insert(node.operands.begin(), node.operands.end());
      member.isAlsoUsedOutside = anyIn(node.results, oversized_) || (isView(node) && !isSink(node));
      if (!member.isAlsoUsedOutside) group.escaping.insert(node.results.begin(), node.results.end());
      group.members.push_back(std::move(member));
    }
    std::ranges::reverse(group.members);
    return group;
  }

 private:
  bool isSink(const Node& node) const {
    return anyIn(node.operands, oversized_) && !anyIn(node.results, oversized_);
  }

  /// Small work between two sinks. A product with weights ends a layer, and so a phase.
  static bool isLink(const Node& node, const Split& split) {
    return split.results[0].isRows() &&
           !(isProduct(node) && std::ranges::any_of(split.inputs, &Sharding::isReplicated));
  }

  std::optional<Split> splitFollowing(const Node& node, int operand) {
    const Sharding rows = likelySharding(node.operand(operand));
    return rows.isRows() ? splitReading(node, extent_, operand, rows) : std::nullopt;
  }

  /// An oversized value that is no member yet may follow from one.
  Sharding likelySharding(const Value* value) {
    if (!shardings_[value].empty()) return shardings_[value].front();
    if (!oversized_.contains(value)) return {};
    if (const auto known = likely_.find(value); known != likely_.end()) return known->second;
    for (size_t i = 0; i < value->producer->operands.size(); ++i) {
      const std::optional<Split> split = splitFollowing(*value->producer, i);
      if (split && split->results[0].isRows()) return likely_[value] = split->results[0];
    }
    return likely_[value];
  }

  bool add(Node& node, const Split& split) {
    // All tiles may share an oversized value, such as a mask or labels, only if they spread it over something
    // larger.
    const bool mayShare =
        node.op == Op::Broadcast || split.localIndex >= 0 || split.results[0].isReplicated();
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (!mayShare && !split.inputs[i].isRows() && oversized_.contains(node.operand(i))) return false;
      if (!provide(node.operand(i), split.inputs[i])) return false;
    }
    for (size_t i = 0; i < node.results.size(); ++i) shardings_[node.results[i]].push_back(split.results[i]);
    members_.push_back({&node, split});
    return true;
  }

  bool provide(const Value* value, const Sharding& sharding) {
    // What a scatter adds to is needed only once the tiles are done.
    if (std::ranges::count(shardings_[value], sharding) > 0) return true;
    if (!oversized_.contains(value)) return shardings_[value].empty() && !late_.contains(value);
    Node& node = *value->producer;
    if (sharding.isRows()) {
      const std::optional<Split> split = splitGiving(node, extent_, sharding);
      return split && add(node, *split);
    }
    // Each tile repeats what they share, and a cut along another axis will bound it.
    const bool isCheap = isView(node) || kindOf(node.op) == OpKind::Elementwise || node.op == Op::Gather;
    return isCheap && add(node, {extent_, std::vector<Sharding>(node.operands.size()), {sharding}});
  }

  Size extent_;
  const ValueSet& oversized_;
  std::vector<Member> members_;
  /// An oversized value may be cut in two ways, as when its transpose is read too.
  std::unordered_map<const Value*, std::vector<Sharding>> shardings_;
  std::unordered_map<const Value*, Sharding> likely_;
  ValueSet late_;  // What follows from the members and cannot join them.
};

class PhaseGrouper {
 public:
  PhaseGrouper(const Region& region, const OversizeFinder& finder, const NodeSet& exempt,
               const TileBounds& bounds, ValueSet& stored)
      : exempt_(exempt),
        bounds_(bounds),
        stored_(stored),
        oversized_(finder.find(region, stored)),
        pending_(region.nodes.begin(), region.nodes.end()) {
    for (const Value* value : oversized_) shapes_.insert(value->shape());
  }

  /// Adds to `stored` what turns out to need that. If there was any, the result is of no use.
  Phases run() && {
    while (!pending_.empty()) {
      Node** node = std::get_if<Node*>(&pending_.front());
      std::optional<RowGroup> best = node && isSeed(**node) ? bestFrom(**node) : std::nullopt;
      const bool isTiled = best && !isOneSweep(*best);
      if (best) storeIfCostly(*best);
      if (isTiled) {
        accept(std::move(*best));
      } else {
        phases_.items.push_back(std::move(pending_.front()));
        pending_.pop_front();
      }
    }
    return std::move(phases_);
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

  /// More sinks mean less to repeat. Among equals, the outermost axis of the oversized values wins.
  std::tuple<int, int, int> meritOf(const RowGroup& group) const {
    int sinks = 0, columns = 0, depth = 0;
    for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
      sinks += isSeed(*node);
      if (isView(*node) || !anyIn(node->results, oversized_)) continue;
      columns += cutsColumns(node->result(), split.results[0]);
      depth += split.results[0].axis + int{split.results[0].outer != 1};
    }
    return {sinks, -columns, -depth};
  }

  std::optional<RowGroup> bestFrom(Node& seed) {
    const auto isOversized = [&](const Value* value) { return oversized_.contains(value); };
    const auto operand = std::ranges::find_if(seed.operands, isOversized);
    std::optional<RowGroup> best;
    for (const auto& [extent, rows] : cutsOf(*operand)) {
      Phase phase(extent, oversized_);
      const std::optional<Split> split = splitReading(seed, extent, operand - seed.operands.begin(), rows);
      if (!split || !phase.join(seed, *split)) continue;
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
      const bool joins = (maySink || mayLink) && phase.follow(*node);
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
      if (timesMade_.contains(&node)) return false;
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

  /// Looks at each value that an earlier phase had too, and that this one reads.
  void storeIfCostly(const RowGroup& group) {
    struct Repeat {
      NodeSet nodes;
      bool isOfPairs = false;
    };
    std::unordered_map<const Value*, Repeat> repeats;
    NodeSet seen;
    for (const auto& [node, split, isAlsoUsedOutside] : group.members) {
      if (!seen.insert(node).second) continue;
      if (anyIn(node->results, oversized_) && timesMade_[node]++ > 0) {
        Repeat& repeat = repeats[node->result()];
        repeat.nodes.insert(phases_.repeated.emplace_back(node));
        repeat.isOfPairs = makesPairs(*node);
        for (const Value* operand : node->operands) {
          if (!repeats.contains(operand)) continue;
          repeat.nodes.insert(repeats[operand].nodes.begin(), repeats[operand].nodes.end());
          repeat.isOfPairs |= repeats[operand].isOfPairs;
        }
        continue;
      }
      for (Value* operand : node->operands) {
        const auto repeat = repeats.find(operand);
        if (repeat == repeats.end()) continue;
        double work = 0;
        for (const Node* repeated : repeat->second.nodes) work += likelyWork(*repeated);
        const double most = timesMade_[operand->producer] > 1 + kMostRepeats ? kNegligibleWork
                            : repeat->second.isOfPairs                       ? kMostRepeatedWorkOfPairs
                                                                             : kMostRepeatedWork;
        if (work > most * narrowEstimate(elementCount(operand->shape()))) stored_.insert(operand);
        if (!isView(*operand->producer) && std::ranges::count(phases_.notKept, operand) == 0)
          phases_.notKept.push_back(operand);
      }
    }
  }

  const NodeSet& exempt_;
  const TileBounds& bounds_;
  ValueSet& stored_;
  ValueSet oversized_;
  std::set<Shape> shapes_;
  std::deque<NodeOrGroup> pending_;
  Phases phases_;
  std::unordered_map<const Node*, int> timesMade_;
};

}  // namespace

Phases groupPhases(const Region& region, const OversizeFinder& finder, const NodeSet& exempt,
                   const TileBounds& bounds) {
  for (ValueSet stored;;) {
    const size_t before = stored.size();
    Phases phases = PhaseGrouper(region, finder, exempt, bounds, stored).run();
    if (stored.size() == before) return phases;
  }
}

}  // namespace kiln::tiling
