#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::analysis {

/// Who reads each value, as of when this was made.
class Uses {
 public:
  /// Who counts as the reader of a value inside a node's regions: each inner node, or the outer one, once.
  enum class Depth : uint8_t { Innermost, Outermost };

  explicit Uses(const ir::Region& region, Depth depth = Depth::Innermost) { addRegion(region, depth); }

  /// One item for each use: the node, or null where the value is a region's result.
  const std::vector<ir::Node*>& of(const ir::Value* value) const;
  /// The node that makes the only use of the value, if there is such a node.
  ir::Node* soleUser(const ir::Value* value) const;

 private:
  void addRegion(const ir::Region& region, Depth depth);

  std::unordered_map<const ir::Value*, std::vector<ir::Node*>> users_;
  std::vector<ir::Node*> none_;
};

}  // namespace kiln::analysis
