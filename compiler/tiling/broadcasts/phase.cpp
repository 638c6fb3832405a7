#include "compiler/tiling/broadcasts/phase.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/comparisons.h"
#include "compiler/analysis/costs.h"

namespace kiln::tiling {
namespace {

using namespace analysis;
using namespace batching;
using namespace ir;

/// Small work between two sinks. A product with weights ends a layer, and so a phase.
bool isLink(const Node& node, const Split& split) {
  return split.results[0].isRows() &&
         !(isProduct(node) && std::ranges::any_of(split.inputs, &Sharding::isReplicated));
}

}  // namespace

bool Phase::join(Node& node, const Split& split) {
  const size_t before = members_.size();
  if (add(node, split)) return hasSeed_ = true;
  for (; members_.size() > before; members_.pop_back())
    for (const Value* result : members_.back().node->results) shardings_[result].pop_back();
  return false;
}

bool Phase::follow(Node& node, bool mayBePartial) {
  for (size_t i = 0; i < node.operands.size(); ++i) {
    const std::optional<Split> split = splitFollowing(node, i);
    if (!split || (!mayBePartial && split->results[0].isPartial())) continue;
    if ((isSink(node) || isLink(node, *split)) && join(node, *split)) return true;
  }
  return false;
}

Phase Phase::again() const {
  Phase empty(extent_, oversized_);
  for (const Member& member : members_)
    if (anyIn(member.node->results, oversized_))
      empty.likely_.emplace(member.node->result(), member.split.results[0]);
  return empty;
}

RowGroup Phase::finish() && {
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

bool Phase::isSink(const Node& node) const {
  return anyIn(node.operands, oversized_) && !anyIn(node.results, oversized_);
}

std::optional<Split> Phase::splitFollowing(const Node& node, int operand) {
  const Sharding rows = likelySharding(node.operand(operand));
  return rows.isRows() ? splitReading(node, extent_, operand, rows) : std::nullopt;
}

/// An oversized value that is no member yet may follow from one.
Sharding Phase::likelySharding(const Value* value) {
  if (!shardings_[value].empty()) return shardings_[value].front();
  if (!oversized_.contains(value)) return {};
  if (const auto known = likely_.find(value); known != likely_.end()) return known->second;
  for (size_t i = 0; i < value->producer->operands.size(); ++i) {
    const std::optional<Split> split = splitFollowing(*value->producer, i);
    if (split && split->results[0].isRows()) return likely_[value] = split->results[0];
  }
  return likely_[value];
}

/// Such a comparison belongs with the phase that finds the extreme.
bool Phase::comparesWithOthersExtreme(const Node& node) {
  return std::ranges::any_of(comparedFloats(node), [&](const Value* term) {
    const Node* maker = term->producer;
    return maker && takesExtreme(*maker) && isSink(*maker) && shardings_[term].empty();
  });
}

bool Phase::add(Node& node, const Split& split) {
  // All tiles may share an oversized value, such as a mask or labels, only if they spread it over something
  // larger.
  const bool mayShare = node.op == Op::Broadcast || split.localIndex >= 0 || split.results[0].isReplicated();
  for (size_t i = 0; i < node.operands.size(); ++i) {
    if (!mayShare && !split.inputs[i].isRows() && oversized_.contains(node.operand(i))) return false;
    if (!provide(node.operand(i), split.inputs[i])) return false;
  }
  if (hasSeed_ && comparesWithOthersExtreme(node)) return false;
  for (size_t i = 0; i < node.results.size(); ++i) shardings_[node.results[i]].push_back(split.results[i]);
  members_.push_back({&node, split});
  return true;
}

bool Phase::provide(const Value* value, const Sharding& sharding) {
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

}  // namespace kiln::tiling
