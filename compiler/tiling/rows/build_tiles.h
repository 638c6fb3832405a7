#pragma once

#include "compiler/tiling/rows/row_groups.h"

namespace kiln::tiling {

/// How a group is cut.
struct Tiling {
  ir::Size rows;  // In a tile. It is free of the symbols of other tiles.
  bool isParallel;
  /// A group with partial results has a few large parts. Whether each is cut again, into tiles of `rows`.
  bool cutsParts;
};

/// Appends to `region` the tiles that take a group's place, and then the members that are also used outside.
/// The escaping values keep their identity, so no user need change. Gives the outermost tile.
ir::Tile buildTiles(ir::Graph& graph, ir::Region& region, const RowGroup& group, const Tiling& tiling,
                    analysis::TileBounds& bounds, const Thresholds& thresholds);

}  // namespace kiln::tiling
