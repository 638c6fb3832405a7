#pragma once

#include "compiler/tiling/rows/row_groups.h"

namespace kiln::tiling {

/// Appends to `region` the tiles that take a phase's place, sized by the quota. One with large partial
/// results gets a branch that runs it whole where it is small.
void buildPhase(ir::Graph& graph, ir::Region& region, const RowGroup& group, analysis::TileBounds& bounds,
                const Thresholds& thresholds);

}  // namespace kiln::tiling
