#pragma once

#include <unordered_set>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::analysis {

/// Finds nodes that compute the same thing from the same values. It holds only pure nodes without regions,
/// which must not change while they are in it.
class ValueTable {
 public:
  static bool accepts(const ir::Node& node);

  /// A node in the table that is equal to this one, or null.
  ir::Node* find(ir::Node& node) const;
  void add(ir::Node& node);

  size_t size() const { return order_.size(); }
  /// Forgets the newest nodes, on leaving the region that they are in.
  void shrinkTo(size_t size);

 private:
  struct Hash {
    size_t operator()(ir::Node* node) const;
  };
  struct Equal {
    bool operator()(const ir::Node* a, const ir::Node* b) const;
  };

  std::unordered_set<ir::Node*, Hash, Equal> nodes_;
  std::vector<ir::Node*> order_;
};

}  // namespace kiln::analysis
