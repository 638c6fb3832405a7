#include "compiler/tiling/rows/row_groups.h"

#include <algorithm>
#include <deque>
#include <map>

#include "compiler/analysis/uses.h"
#include "compiler/ir/walk.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// A group stops growing after this many nodes that do not join it, which keeps the search linear.
constexpr int kMostNodesSkipped = 200;

/// A group that is being tried, and what it does to the order of the nodes.
struct Candidate {
  std::map<int, std::pair<Node*, const Split*>> members;  // By rank in a valid order.
  std::vector<Node*> before;
  std::vector<Node*> after;
  size_t scanned = 0;  // How many pending nodes those lists account for.
  std::unordered_map<const Value*, std::vector<Sharding>> reads;  // What the members need of each value.
  bool hasLoop = false;
  RowGroup group;
};

/// For each node that would run as part of a convolution's epilogue, that convolution.
std::unordered_map<const Node*, const Node*> findEpilogues(const Region& region) {
  std::unordered_map<const Node*, const Node*> epilogues;
  const Node* convolution = nullptr;
  ValueSet made;
  for (const Node* node : region.nodes) {
    if (isView(*node) || kindOf(node->op) == OpKind::Source) continue;
    const bool reducesPixels =
        node->op == Op::Reduce && node->get<Reduction>().axes == axisRange(2, node->operand(0)->rank());
    if (!reducesPixels && kindOf(node->op) != OpKind::Elementwise) {
      convolution = node;
      made = node->op == Op::Conv ? ValueSet{node->result()} : ValueSet{};
    } else if (anyIn(node->operands, made)) {
      epilogues[node] = convolution;
      made.insert(node->result());
    }
  }
  return epilogues;
}

class Grouper {
 public:
  Grouper(const Region& region, const RowPolicy& policy, const ValueSet& tapes, const ValueSet& inPlace,
          const TileBounds& bounds)
      : policy_(policy),
        tapes_(tapes),
        inPlace_(inPlace),
        bounds_(bounds),
        uses_(region, Uses::Depth::Outermost),
        epilogues_(findEpilogues(region)),
        pending_(region.nodes.begin(), region.nodes.end()) {
    for (Node* node : region.nodes) ranks_.emplace(node, ranks_.size());
  }

  std::vector<NodeOrGroup> run() && {
    std::vector<NodeOrGroup> items;
    while (!pending_.empty()) {
      Node** seed = std::get_if<Node*>(&pending_.front());
      if (std::optional<Candidate> best = seed ? bestFrom(**seed) : std::nullopt) {
        accept(std::move(*best));
      } else {
        items.push_back(std::move(pending_.front()));
        pending_.pop_front();
      }
    }
    std::erase_if(items, [&](const NodeOrGroup& item) {
      return std::holds_alternative<Node*>(item) && absorbed_.contains(std::get<Node*>(item));
    });
    return items;
  }

 private:
  const std::vector<Split>& splits(const Node& node) {
    const auto [entry, isNew] = splits_.try_emplace(&node);
    if (!isNew || anyIn(node.results, inPlace_)) return entry->second;
    entry->second = splitsOf(node, policy_.search);
    // The partial results of tiles are few.
    std::erase_if(entry->second, [&](const Split& split) {
      return bounds_.isCut(split.extent) || mentions(split.extent, kQuotaSymbol);
    });
    return entry->second;
  }

  /// A tile would part such a node from a convolution that is too large for tiles.
  bool staysWithConvolution(const Node& node) {
    const auto found = epilogues_.find(&node);
    return found != epilogues_.end() && std::ranges::none_of(splits(*found->second), [&](const Split& split) {
             return policy_.suits(*found->second, split, false);
           });
  }

  std::optional<Candidate> bestFrom(Node& seed) {
    if (staysWithConvolution(seed)) return std::nullopt;
    std::optional<Candidate> best;
    double bestGain = 0;
    for (const Split& split : splits(seed)) {
      if (unprofitable_.contains(&split) || !policy_.suitsAsSeed(seed, split)) continue;
      Candidate candidate = growFrom(seed, split);
      const double gain = canBeTiled(candidate) ? policy_.gain(candidate.group) : 0;
      if (gain == 0) {
        for (const auto& [rank, member] : candidate.members) unprofitable_.insert(member.second);
      } else if (gain > bestGain) {
        bestGain = gain;
        best = std::move(candidate);
      }
    }
    return best;
  }

  /// Takes in the nodes that follow from the seed and can be cut like it. What else follows from it must
  /// wait.
  Candidate growFrom(Node& seed, const Split& seedSplit) {
    Candidate candidate{.group = {seedSplit.extent}};
    std::unordered_map<const Value*, Sharding> shardings;
    ValueSet late;
    bool effectIsLate = false, rowsAreLate = false;
    for (int idle = 0; isNodeAt(candidate.scanned) && idle < kMostNodesSkipped; ++idle) {
      Node* node = std::get<Node*>(pending_[candidate.scanned++]);
      const Values inputs = inputsOf(*node);
      const bool isEffect = hasEffect(*node);
      // A recomputation that ran early would hold its values as long as the original did.
      const bool waits = anyIn(inputs, late) || (node->op == Op::Barrier && rowsAreLate);
      const bool follows =
          std::any_of(inputs.begin(), inputs.end(), [&](Value* input) { return shardings.contains(input); });
      const Split* split = node == &seed ? &seedSplit : nullptr;
      if (follows && !waits) split = matchingSplit(*node, inputs, shardings, candidate);
      if (!split && node->op == Op::Reduce && seed.op == Op::Reduce && inputs == seed.operands)
        split = matchingSplit(*node, inputs, {{inputs[0], seedSplit.inputs[0]}},
                              candidate);  // One read serves both.
      if (split) {
        idle = 0;
        candidate.members[ranks_[node]] = {node, split};
        candidate.hasLoop |= node->op == Op::Loop;
        for (size_t i = 0; i < node->results.size(); ++i) shardings[node->results[i]] = split->results[i];
      } else if (follows || waits || (isEffect && effectIsLate)) {
        candidate.after.push_back(node);
        late.insert(node->results.begin(), node->results.end());
        for (const Value* result : node->results)
          rowsAreLate |= std::ranges::count(result->shape(), seedSplit.extent) > 0;
      } else {
        candidate.before.push_back(node);
        continue;
      }
      effectIsLate |= isEffect;
    }
    complete(candidate);
    return candidate;
  }

  const Split* matchingSplit(const Node& node, const Values& inputs,
                             const std::unordered_map<const Value*, Sharding>& shardings,
                             const Candidate& candidate) {
    const auto fits = [&](const Split& split) {
      bool matches = split.extent == candidate.group.extent;
      for (size_t i = 0; matches && i < inputs.size(); ++i) {
        const auto sharding = shardings.find(inputs[i]);
        matches = sharding == shardings.end() ||
                  (sharding->second == split.inputs[i] && !sharding->second.isPartial());
      }
      return matches && policy_.suits(node, split, candidate.hasLoop);
    };
    for (const Split& split : splits(node))
      if (fits(split)) return &split;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const auto sharding = shardings.find(inputs[i]);
      if (sharding == shardings.end() || !passesMergedRows(node, sharding->second)) continue;
      std::optional<Split> split = splitReading(node, candidate.group.extent, i, sharding->second);
      const bool staysWhole = split && split->results[0].outer == 1;
      if (staysWhole && fits(*split)) return &mergedSplits_.emplace_back(std::move(*split));
    }
    return nullptr;
  }

  /// Whether the rows go through a node as part of a longer axis, as those of `x[B, T, D] @ w` do.
  bool passesMergedRows(const Node& node, const Sharding& rows) const {
    return rows.isRows() && rows.outer == 1 && (rows.isMerged() || node.op == Op::Reshape) &&
           node.regions.empty() && !anyIn(node.results, inPlace_);
  }

  /// Goes backwards to find what escapes, and to take in the producers whose results only the group reads.
  void complete(Candidate& candidate) {
    for (auto entry = candidate.members.rbegin(); entry != candidate.members.rend(); ++entry) {
      const auto [node, split] = entry->second;
      const bool isAlsoUsedOutside = isView(*node) && escapes(node->result(), candidate);
      candidate.group.members.push_back({node, *split, isAlsoUsedOutside});
      candidate.group.fusedReductions += int{node->op == Op::Reduce && epilogues_.contains(node)};
      if (isAlsoUsedOutside) continue;
      for (const Value* result : node->results)
        if (escapes(result, candidate)) candidate.group.escaping.insert(result);
      const Values inputs = inputsOf(*node);
      for (size_t i = 0; i < inputs.size(); ++i) {
        candidate.reads[inputs[i]].push_back(split->inputs[i]);
        if (split->inputs[i].isRows()) offerProducer(candidate, inputs[i]->producer);
      }
    }
    std::reverse(candidate.group.members.begin(), candidate.group.members.end());
  }

  bool escapes(const Value* value, Candidate& candidate) {
    return uses_.of(value).size() > candidate.reads[value].size();
  }

  void offerProducer(Candidate& candidate, Node* node) {
    if (!ranks_.contains(node) || absorbed_.contains(node) || staysWithConvolution(*node) || hasEffect(*node))
      return;
    for (const Value* result : node->results)
      if (escapes(result, candidate)) return;
    for (const Split& split : splits(*node)) {
      bool matches = policy_.suits(*node, split, candidate.hasLoop);
      for (size_t i = 0; i < node->results.size(); ++i)
        for (const Sharding& read : candidate.reads[node->results[i]])
          matches &= read == split.results[i] && !read.isPartial();
      if (matches) candidate.members.emplace(ranks_[node], std::pair(node, &split));
    }
  }

  bool canBeTiled(const Candidate& candidate) const {
    ValueSet made;
    for (const auto& [node, split, isAlsoUsedOutside] : candidate.group.members) {
      for (const Value* input : inputsOf(*node))
        if (tapes_.contains(input) && !made.contains(input)) return false;
      for (size_t i = 0; i < node->results.size(); ++i) {
        const Value* result = node->results[i];
        made.insert(result);
        if (candidate.group.escaping.contains(result) &&
            (tapes_.contains(result) || split.results[i].isReplicated()))
          return false;
      }
    }
    return true;
  }

  void accept(Candidate candidate) {
    for (const Member& member : candidate.group.members) absorbed_.insert(member.node);
    pending_.erase(pending_.begin(), pending_.begin() + candidate.scanned);
    std::erase_if(candidate.before, [&](const Node* node) { return absorbed_.contains(node); });
    pending_.insert(pending_.begin(), candidate.after.begin(), candidate.after.end());
    pending_.emplace_front(std::move(candidate.group));
    pending_.insert(pending_.begin(), candidate.before.begin(), candidate.before.end());
  }

  bool isNodeAt(size_t place) const {
    return place < pending_.size() && std::holds_alternative<Node*>(pending_[place]);
  }

  const RowPolicy& policy_;
  const ValueSet& tapes_;
  const ValueSet& inPlace_;
  const TileBounds& bounds_;
  Uses uses_;
  std::unordered_map<const Node*, const Node*> epilogues_;
  std::deque<NodeOrGroup> pending_;
  std::unordered_map<const Node*, int> ranks_;
  std::unordered_map<const Node*, std::vector<Split>> splits_;
  std::unordered_set<const Split*> unprofitable_;  // They lead to groups that gain nothing.
  std::deque<Split> mergedSplits_;
  NodeSet absorbed_;
};

}  // namespace

bool RowGroup::hasLoop() const {
  return std::any_of(members.begin(), members.end(),
                     [](const Member& member) { return member.node->op == Op::Loop; });
}

std::vector<NodeOrGroup> groupRows(const Region& region, const RowPolicy& policy, const ValueSet& tapes,
                                   const ValueSet& inPlace, const TileBounds& bounds) {
  return Grouper(region, policy, tapes, inPlace, bounds).run();
}

}  // namespace kiln::tiling
