#pragma once

#include "compiler/support/thresholds.h"
#include "compiler/tiling/rows/row_groups.h"

namespace kiln::tiling {

/// How a group is cut.
struct Tiling {
  ir::Size rows;  // In a tile. It is free of the symbols of other tiles.
  bool isParallel;
  /// A group with partial results has a few large parts. Whether each is cut again, into tiles of `rows`.
  bool cutsParts;
  /// If one is named, `rows` is 1, and the shapes in the tiles say so.
  ir::TileForm::Runner runner = ir::TileForm::Runner::Any;
};

struct BuiltTiles {
  ir::Tile outermost;
  ir::Values results;  // One for each of `resultsOf` the group.
};

/// That of the group's heaviest member.
ir::Origin originOf(const RowGroup& group);
/// The escaping values, in order.
ir::Values resultsOf(const RowGroup& group);

BuiltTiles buildTiles(ir::Builder builder, const RowGroup& group, const Tiling& tiling,
                      analysis::TileBounds& bounds, const Thresholds& thresholds);

/// Makes the nodes that have just given `results` define the group's own values instead, so that no user need
/// change.
void takePlaceOf(const RowGroup& group, const ir::Values& results);

}  // namespace kiln::tiling
