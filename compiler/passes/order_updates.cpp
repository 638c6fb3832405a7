#include "compiler/passes/order_updates.h"

#include <algorithm>
#include <span>

#include "compiler/analysis/state_versions.h"
#include "compiler/analysis/write_chain.h"
#include "compiler/ir/builder.h"

namespace kiln::passes {

using namespace analysis;
using namespace ir;

namespace {

using Nodes = std::vector<Node*>;

/// The first of some nodes, and those that must come after it.
NodeSet followersOfFirst(std::span<Node* const> nodes) {
  NodeSet followers;
  ValueSet late;
  bool effectIsLate = false;
  for (const Node* node : nodes) {
    // A check may be what keeps a loop from running for ever.
    const bool awaitsEffect = effectIsLate && (hasEffect(*node) || holdsLoop(*node));
    if (node != nodes.front() && !awaitsEffect && !anyIn(inputsOf(*node), late)) continue;
    followers.insert(node);
    late.insert(node->results.begin(), node->results.end());
    effectIsLate |= hasEffect(*node);
  }
  return followers;
}

/// The last `Slice` among the views that lead to a value, or null.
Value* sliceBehind(Value* value) {
  while (value->producer && isView(*value->producer) && value->producer->op != Op::Slice)
    value = value->producer->operand(0);
  return value->producerIf(Op::Slice) ? value : nullptr;
}

class UpdateOrderer {
 public:
  UpdateOrderer(Function& function, const Thresholds& thresholds)
      : function_(function), state_(versionsOfState(function, thresholds.largeStateBytes)) {}

  void run() {
    if (state_.empty()) return;
    putChecksFirst();
    putReadersFirst(*function_.body);
  }

 private:
  /// The state that a node could change in place.
  Values overwrittenBy(const Node& node) const {
    Values bases;
    for (const Value* result : node.results)
      if (state_.contains(result)) bases = std::move(bases) + basesOf(result);
    std::erase_if(bases, [&](const Value* base) { return !state_.contains(base); });
    return bases;
  }

  void putChecksFirst() {
    Region& body = *function_.body;
    const NodeSet needed = nodesBeforeCommit(body);
    const ValueSet updated(body.results.begin() + function_.results.size(), body.results.end());
    ValueSet late;
    NodeSet deferred;
    for (const Node* node : body.nodes) {
      const bool updates = anyIn(node->results, state_) &&
                           (anyIn(node->results, updated) || isWrite(*node) || !node->regions.empty());
      if (needed.contains(node) || (!updates && !anyIn(inputsOf(*node), late))) continue;
      deferred.insert(node);
      late.insert(node->results.begin(), node->results.end());
    }
    const auto last = std::ranges::find_if(body.nodes.rbegin(), body.nodes.rend(),
                                           [&](const Node* node) { return needed.contains(node); });
    std::stable_partition(body.nodes.begin(), last.base(),
                          [&](const Node* node) { return !deferred.contains(node); });
  }

  void putReadersFirst(Region& region) {
    for (Node* node : Nodes(region.nodes)) {
      for (const Value* base : overwrittenBy(*node)) {
        copyLateSlices(region, *node, base);
        deferPastReaders(region, *node, base);
      }
      for (Region* inner : node->regions) putReadersFirst(*inner);
    }
  }

  static bool readsThroughViews(const Node& node, const Value* base) {
    return std::ranges::any_of(inputsOf(node), [&](const Value* it) { return behindViews(it) == base; });
  }

  /// From the writer to the last node that reads what it overwrites.
  static std::span<Node*> conflictOf(Region& region, const Node& writer, const Value* base) {
    const auto first = std::ranges::find(region.nodes, &writer);
    auto end = region.nodes.end();
    while (end != first + 1 && !readsThroughViews(*end[-1], base)) --end;
    return {first, end};
  }

  /// Copies the slices of `base` whose readers cannot go before the writer.
  void copyLateSlices(Region& region, const Node& writer, const Value* base) {
    const std::span<Node*> conflict = conflictOf(region, writer, base);
    const NodeSet followers = followersOfFirst(conflict);
    Values read = region.results;
    for (const Node* node : conflict.subspan(1))
      if (followers.contains(node)) read = std::move(read) + inputsOf(*node);
    for (Value* value : read) {
      Value* slice = behindViews(value) == base ? sliceBehind(value) : nullptr;
      const auto place = slice ? std::ranges::find(region.nodes, slice->producer) : region.nodes.end();
      if (place == region.nodes.end()) continue;
      // The node becomes a concatenation of one part, which is a copy that keeps all its readers.
      Node& node = **place;
      Region view;
      node.operands = {
          Builder(function_.graph, &view, node.origin).add(Op::Slice, node.operands, node.attribute)};
      node.op = Op::Concat;
      node.attribute = Along{0};
      region.nodes.insert(place, view.nodes.front());
    }
  }

  static void deferPastReaders(Region& region, const Node& writer, const Value* base) {
    const std::span<Node*> conflict = conflictOf(region, writer, base);
    const NodeSet followers = followersOfFirst(conflict);
    const auto waits = [&](const Node* node) { return followers.contains(node); };
    const auto needsOld = [&](const Node* node) { return waits(node) && readsThroughViews(*node, base); };
    if (std::ranges::none_of(conflict.subspan(1), needsOld))
      std::ranges::stable_partition(conflict, std::not_fn(waits));
  }

  Function& function_;
  const ValueSet state_;
};

}  // namespace

void orderUpdates(Function& function, const Target& target) {
  UpdateOrderer(function, target.thresholds).run();
}

}  // namespace kiln::passes
