#pragma once

#include "compiler/tiling/rows/row_groups.h"

/// Loops that are cut down to one row, or to one position along two axes.
namespace kiln::tiling {

/// The loop alone. It gives the results that differ between rows.
RowGroup groupOf(ir::Node& loop, const batching::Split& split);

/// What a tile of one row would hold, to be looked at.
const ir::Region& oneRowOf(ir::Graph& graph, const RowGroup& group);

/// A loop whose rows are too wide for a thread, but fall into independent columns that are not, as the
/// channels of a diagonal recurrence do.
struct ElementSplit {
  /// It gives only the results that differ between columns too.
  RowGroup rows;
  size_t columns;  // Among the splits of the loop over one row.
  ir::Size width;
};
std::optional<ElementSplit> splitIntoElements(ir::Graph& graph, ir::Node& loop, const Thresholds& thresholds);

/// Gives each column of each row a thread. There is a result for each of `resultsOf` the group.
ir::Values buildElementTiles(ir::Builder builder, const ElementSplit& split);

}  // namespace kiln::tiling
