#pragma once

#include "compiler/tiling/rows/row_groups.h"

namespace kiln::tiling {

/// A phase that is being tried along one axis. Its members are *sinks*, which make something small of an
/// oversized value; the oversized values that they need; and *links*, the small work between two sinks.
class Phase {
 public:
  Phase(ir::Size extent, const ir::ValueSet& oversized) : extent_(std::move(extent)), oversized_(oversized) {}

  /// Takes in a node with what it needs, if all of that can be cut.
  bool join(ir::Node& node, const batching::Split& split);
  /// Takes in a sink or a link, cut as the members that it follows from are.
  bool follow(ir::Node& node, bool mayBePartial);
  /// Notes a node that follows from the members and cannot join them.
  void postpone(const ir::Node& node) { late_.insert(node.results.begin(), node.results.end()); }

  /// An empty phase that knows how this one has cut the oversized values.
  Phase again() const;
  /// Drops the links that lead to no sink.
  RowGroup finish() &&;

 private:
  bool isSink(const ir::Node& node) const;
  std::optional<batching::Split> splitFollowing(const ir::Node& node, int operand);
  batching::Sharding likelySharding(const ir::Value* value);
  bool comparesWithOthersExtreme(const ir::Node& node);
  bool add(ir::Node& node, const batching::Split& split);
  bool provide(const ir::Value* value, const batching::Sharding& sharding);

  ir::Size extent_;
  const ir::ValueSet& oversized_;
  std::vector<Member> members_;
  /// An oversized value may be cut in two ways, as when its transpose is read too.
  std::unordered_map<const ir::Value*, std::vector<batching::Sharding>> shardings_;
  std::unordered_map<const ir::Value*, batching::Sharding> likely_;
  ir::ValueSet late_;
  bool hasSeed_ = false;
};

}  // namespace kiln::tiling
