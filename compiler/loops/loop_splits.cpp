#include "compiler/loops/loop_splits.h"

#include <algorithm>
#include <set>

#include "compiler/ir/walk.h"
#include "compiler/loops/loop_parts.h"
#include "compiler/passes/accumulators.h"

namespace kiln::loops {
namespace {

using namespace ir;

/// What is next to each value in a loop's body, the values that it captures included.
struct Neighbours {
  std::unordered_map<const Value*, std::vector<const Node*>> nodes;  // Its producer and its users.
  std::unordered_map<const Value*, Values> carried;                  // The other ends of its carries.

  explicit Neighbours(const Loop& loop) {
    for (const Node* node : loop.body->nodes)
      for (const Value* value : inputsOf(*node) + node->results) nodes[value].push_back(node);
    for (const Carry& carry : loop.carries) {
      carried[carry.current].push_back(carry.next);
      carried[carry.next].push_back(carry.current);
    }
  }
};

std::vector<Share> allShares(const Split& split) {
  std::vector<Share> shares = split.inputs;
  shares.insert(shares.end(), split.results.begin(), split.results.end());
  return shares;
}

/// Follows one axis of one carry through the body.
class Flood {
 public:
  Flood(const Loop& loop, Neighbours& neighbours) : loop_(loop), neighbours_(neighbours) {}

  std::optional<Split> from(const Value* carry, int axis) {
    extent_ = carry->shape()[axis];
    if (!spreadRows(carry, axis)) return std::nullopt;
    spreadPartials();
    if (!std::all_of(loop_.body->nodes.begin(), loop_.body->nodes.end(),
                     [&](const Node* node) { return agrees(*node); }))
      return std::nullopt;
    return outerSplit();
  }

  Share shareOf(const Value* value) const {
    const auto found = shares_.find(value);
    return found == shares_.end() ? Share{} : found->second;
  }

 private:
  bool spreadRows(const Value* seed, int axis) {
    std::vector<std::pair<const Value*, Share>> pending = {{seed, Share::rows(axis)}};
    while (!pending.empty()) {
      const auto [value, share] = pending.back();
      pending.pop_back();
      if (!shares_.emplace(value, share).second) continue;
      for (const Value* other : neighbours_.carried[value]) pending.emplace_back(other, share);
      for (const Node* node : neighbours_.nodes[value]) {
        if (splits_.contains(node)) continue;
        const Values values = inputsOf(*node) + node->results;
        if (!chooseSplit(*node, std::find(values.begin(), values.end(), value) - values.begin(), share))
          return false;
        const std::vector<Share> shares = allShares(splits_[node]);
        for (size_t i = 0; i < values.size(); ++i)
          if (shares[i].isRows()) pending.emplace_back(values[i], shares[i]);
      }
    }
    return true;
  }

  bool chooseSplit(const Node& node, int place, const Share& share) {
    for (Split& split : splitsOf(node))
      if (allShares(split)[place] == share) return splits_.emplace(&node, std::move(split)).second;
    return false;
  }

  /// Whatever is computed from a partial sum is taken to be one; `agrees` checks that.
  void spreadPartials() {
    std::vector<std::pair<const Value*, Share>> pending;
    for (const auto& [node, split] : splits_)
      for (size_t i = 0; i < node->results.size(); ++i)
        if (split.results[i].isPartial()) pending.emplace_back(node->results[i], split.results[i]);
    while (!pending.empty()) {
      const auto [value, share] = pending.back();
      pending.pop_back();
      if (!shares_.emplace(value, share).second) continue;
      for (const Value* other : neighbours_.carried[value]) pending.emplace_back(other, share);
      for (const Node* node : neighbours_.nodes[value])
        for (const Value* result : splits_.contains(node) ? Values{} : node->results)
          pending.emplace_back(result, share);
    }
  }

  /// An empty axis has no tile, so nothing would run a check that does not concern its rows.
  bool hasTiles() const { return provablyAtMost(1, extent_); }

  bool agrees(const Node& node) {
    std::vector<Share> found;
    for (const Value* value : inputsOf(node) + node.results) found.push_back(shareOf(value));
    const auto split = splits_.find(&node);
    if (split == splits_.end()) {
      if (std::count(found.begin(), found.end(), Share{}) == found.size())
        return hasTiles() || !mayFail(node);
      return isLinear(node) || servesCheck(node);
    }
    const Values inputs = inputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i)
      if (split->second.inputs[i].isPartial() && isUniformly(inputs[i], 0)) found[i] = Share::partial();
    return found == allShares(split->second);
  }

  /// Whether a node that is not cut turns partial sums into partial sums.
  bool isLinear(const Node& node) const {
    const auto isSum = [&](int i) { return shareOf(node.operand(i)) == Share::partial(); };
    const auto isWhole = [&](int i) { return shareOf(node.operand(i)).isWhole(); };
    const auto isScaledSum = [&] { return (isSum(0) && isWhole(1)) || (isWhole(0) && isSum(1)); };
    switch (node.op) {
      case Op::Add:
      case Op::Sub: return isSum(0) && isSum(1);
      case Op::Mul:
      case Op::GuardedMul: return isScaledSum();
      case Op::Fma:
      case Op::GuardedFma: return isScaledSum() && isSum(2);
      case Op::Div:
      case Op::GuardedDiv: return isSum(0) && isWhole(1);
      case Op::Neg: return isSum(0);
      case Op::Reduce: return isSum(0) && node.get<Reduction>().combiner == Combiner::Sum;
      default: return isView(node) && isSum(0);
    }
  }

  /// A bound on a minimum or maximum, as of indices, holds for all rows if it does for each tile's. This
  /// accepts the nodes of such a check, which come in order.
  bool servesCheck(const Node& node) {
    const auto isWhole = [&](int i) { return shareOf(node.operand(i)).isWhole(); };
    const auto is = [&](int i, Combiner combiner) {
      return shareOf(node.operand(i)) == Share::partial(combiner) && !forChecks_.contains(node.operand(i));
    };
    const auto holdsByTile = [&](int i) {
      return (isWhole(i) && hasTiles()) || conjunctions_.contains(node.operand(i)) ||
             (node.operand(i)->dtype() == DType::Bool && is(i, Combiner::Min));
    };
    if (node.op == Op::Check) return holdsByTile(0);
    const auto isExtreme = [&](const Value* value) {
      return shareOf(value).isWhole() || shareOf(value).combiner != Combiner::Sum;
    };
    if (kindOf(node.op) != OpKind::Elementwise ||
        !std::all_of(node.operands.begin(), node.operands.end(), isExtreme))
      return false;
    const bool isBound = (node.op == Op::Less || node.op == Op::LessEqual) &&
                         ((isWhole(0) && is(1, Combiner::Min)) || (is(0, Combiner::Max) && isWhole(1)));
    if (isBound || (node.op == Op::BitAnd && holdsByTile(0) && holdsByTile(1)))
      conjunctions_.insert(node.result());
    forChecks_.insert(node.result());
    return true;
  }

  Share stackedShare(const Value* row) const {
    const Share share = shareOf(row);
    return share.isRows() ? Share::rows(share.axis + 1) : share;
  }

  std::optional<Split> outerSplit() {
    if (anyIn(loop_.body->results, forChecks_)) return std::nullopt;
    const auto accumulators = passes::Accumulators::of(loop_);
    Split split{extent_, {Share{}}, {Share{}}};
    for (const Carry& carry : loop_.carries) {
      const Share share = shareOf(carry.current);
      const bool canStartAtZero =
          accumulators.currents.contains(carry.current) || isUniformly(carry.initial, 0);
      if (share != shareOf(carry.next) ||
          (share.isPartial() && !(share == Share::partial() && canStartAtZero)))
        return std::nullopt;
      split.inputs.push_back(share);
      split.results.push_back(share);
    }
    for (const Sequence& sequence : loop_.sequences) split.inputs.push_back(stackedShare(sequence.element));
    for (const Value* capture : capturesOf(*loop_.body)) split.inputs.push_back(shareOf(capture));
    const auto isPartial = [](const Share& share) { return share.isPartial(); };
    if (std::any_of(split.inputs.begin() + split.results.size(), split.inputs.end(), isPartial))
      return std::nullopt;
    for (const Output& output : loop_.outputs) split.results.push_back(stackedShare(output.part));
    split.body = std::make_shared<decltype(splits_)>(std::move(splits_));
    return split;
  }

  const Loop& loop_;
  Neighbours& neighbours_;
  Size extent_;
  std::unordered_map<const Value*, Share> shares_;
  std::unordered_map<const Node*, Split> splits_;
  ValueSet forChecks_;     // Computed from one tile's extremes, so only a check may read them.
  ValueSet conjunctions_;  // Those of them that are true for all rows if they are for each tile.
};

}  // namespace

std::vector<Split> splitsOfLoop(const Node& node) {
  const Loop loop = Loop::of(node);
  if (loop.mayBreak()) return {};
  Neighbours neighbours(loop);
  std::set<std::pair<const Value*, int>> reached;
  std::vector<Split> splits;
  for (const Carry& carry : loop.carries) {
    for (int axis = 0; axis < carry.current->rank(); ++axis) {
      if (reached.contains({carry.current, axis})) continue;
      Flood flood(loop, neighbours);
      if (std::optional<Split> split = flood.from(carry.current, axis)) splits.push_back(std::move(*split));
      for (const Carry& other : loop.carries)
        if (const Share share = flood.shareOf(other.current); share.isRows())
          reached.emplace(other.current, share.axis);
    }
  }
  return splits;
}

}  // namespace kiln::loops
