#pragma once

#include <unordered_map>

#include "compiler/ir/builder.h"

namespace kiln::analysis {

/// The region that each node stands in, as of when this was made.
class ParentRegions {
 public:
  explicit ParentRegions(ir::Region& region) { addRegion(region); }

  ir::Region* of(const ir::Node& node) const { return regions_.at(&node); }

  /// For a rewrite that redoes the work of an earlier node. It builds in that node's region, since a branch
  /// inside a loop would repeat the work at each step, and nothing is hoisted out of a branch.
  ir::Builder beside(const ir::Node& node, const ir::Builder& builder) const {
    return {builder.graph(), of(node), builder.origin};
  }

  /// Notes the nodes that a builder has appended since.
  void adopt(const ir::Builder& builder) {
    const std::vector<ir::Node*>& nodes = builder.region()->nodes;
    auto node = nodes.rbegin();
    while (node != nodes.rend() && regions_.emplace(*node, builder.region()).second) ++node;
  }

 private:
  void addRegion(ir::Region& region) {
    for (const ir::Node* node : region.nodes) {
      regions_[node] = &region;
      for (ir::Region* inner : node->regions) addRegion(*inner);
    }
  }

  std::unordered_map<const ir::Node*, ir::Region*> regions_;
};

}  // namespace kiln::analysis
