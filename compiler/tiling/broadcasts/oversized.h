#pragma once

#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"
#include "compiler/support/thresholds.h"

namespace kiln::tiling {

/// Finds the values that may be far larger than all that they are made from and all that is made from them,
/// as the differences of all pairs of points are, or the scores of attention. Never storing them lowers the
/// order of a program's memory; a value that is as large as a stored neighbour would change only its factor.
class OversizeFinder {
 public:
  OversizeFinder(const ir::Function& function, const Thresholds& thresholds);

  /// Those of one region, given some that must be stored.
  ir::ValueSet find(const ir::Region& region, ir::ValueSet stored) const;

 private:
  /// What an oversized value has grown from.
  struct Growth {
    std::vector<const ir::Value*> sources;  // One of each shape.
    int products = 0;                       // On the longest path since.
  };
  using Growths = std::unordered_map<const ir::Value*, Growth>;

  std::optional<Growth> growthOf(const ir::Node& node, const Growths& growths) const;
  bool storeBounded(const ir::Region& region, Growths& growths, ir::ValueSet& stored) const;

  ir::ValueSet parameters_;
  const Thresholds& thresholds_;
};

/// Whether a node's result grows with a dim that each of its operands lacks, as one with a row for each pair
/// does.
bool makesPairs(const ir::Node& node);

}  // namespace kiln::tiling
