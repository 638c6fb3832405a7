#pragma once

#include "compiler/ir/walk.h"

namespace kiln::passes {

/// Corrects each mean that data is centred on, by the mean of its terms' distances from it. The rounding
/// error of a long sum is as large as the spread of a row that is nearly constant, and a normalisation would
/// magnify it. A row that is constant now centres to exactly 0.
void refineMeans(ir::Graph& graph, ir::Region& body, const ir::ValueSet& barriers);

}  // namespace kiln::passes
