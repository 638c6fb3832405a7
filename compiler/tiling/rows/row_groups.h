#pragma once

#include <functional>
#include <variant>

#include "compiler/analysis/tile_sizes.h"
#include "compiler/batching/splits.h"
#include "compiler/ir/loop_slicing.h"

namespace kiln::tiling {

struct Member {
  ir::Node* node;
  batching::Split split;
  bool isAlsoUsedOutside = false;  // It stays where it is too, as a view does, which costs nothing.
};

/// Connected nodes that are all cut along one axis.
struct RowGroup {
  ir::Size extent;
  std::vector<Member> members;  // In an order in which they can run.
  ir::ValueSet escaping;        // The results that the tiles must give.
  int fusedReductions = 0;      // Those that run in the epilogue of a convolution.

  bool hasLoop() const;
};

using NodeOrGroup = std::variant<ir::Node*, RowGroup>;

/// Which groups are wanted.
struct RowPolicy {
  /// Whether a node may join one, and whether one may start from it.
  std::function<bool(const ir::Node&, const batching::Split&, bool isBesideLoop)> suits;
  std::function<bool(const ir::Node&, const batching::Split&)> suitsAsSeed;
  /// Ranks the groups that start from one node. It is 0 for one that does not pay.
  std::function<double(const RowGroup&)> gain;
  batching::Search search = batching::Search::Plain;
};

/// The region's nodes in a new order, with those that gain from tiling gathered into groups. None of the
/// `tapes` enters or leaves a group, since a tape can be checkpointed only while its loops touch it directly.
/// No group makes one of `inPlace`, since its tiles would copy it.
std::vector<NodeOrGroup> groupRows(const ir::Region& region, const RowPolicy& policy,
                                   const ir::ValueSet& tapes, const ir::ValueSet& inPlace,
                                   const analysis::TileBounds& bounds);

}  // namespace kiln::tiling
