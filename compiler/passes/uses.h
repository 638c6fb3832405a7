#pragma once

#include <unordered_map>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::passes {

/// Who reads each value, as of when this was made.
class Uses {
 public:
  explicit Uses(const ir::Region& region);

  /// One item for each use: the node, or null where the value is a region's result.
  const std::vector<ir::Node*>& of(const ir::Value* value) const;
  /// The node that makes the only use of the value, if there is such a node.
  ir::Node* soleUser(const ir::Value* value) const;

 private:
  void addRegion(const ir::Region& region);

  std::unordered_map<const ir::Value*, std::vector<ir::Node*>> users_;
  std::vector<ir::Node*> none_;
};

}  // namespace kiln::passes
