#pragma once

#include <variant>

#include "compiler/analysis/tile_sizes.h"
#include "compiler/batching/splits.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/support/thresholds.h"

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

enum class Grouping : uint8_t {
  Loops,     // Only groups that hold a loop.
  Locality,  // Only groups that gain from the cache.
  All,       // Both, and reductions that would otherwise have one thread.
  Step,      // The same without loops, if the rows are those of a table.
};

/// The region's nodes in a new order, with those that gain from tiling gathered into groups. None of the
/// `tapes` enters or leaves a group, since a tape can be checkpointed only while its loops touch it directly.
/// No group makes one of `inPlace`, since its tiles would copy it.
std::vector<NodeOrGroup> groupRows(const ir::Region& region, Grouping grouping, const ir::ValueSet& tapes,
                                   const ir::ValueSet& inPlace, const analysis::TileBounds& bounds,
                                   const Thresholds& thresholds);

}  // namespace kiln::tiling
