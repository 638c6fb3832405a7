#pragma once

#include "compiler/ir/module.h"

/// Where saving memory would cost much time, code is compiled twice and the call chooses.
namespace kiln::passes {

/// Puts the nodes from `first` to `last` of a region in both arms of a branch, which takes the first where
/// `choice` is positive. Gives it, or null if they are too many to compile twice.
ir::Node* splitInTwo(ir::Graph& graph, ir::Region& region, size_t first, size_t last, const ir::Size& choice);

/// The same between a lean variant and a fast one.
ir::Node* splitIntoVariants(ir::Function& function, ir::Region& region, size_t first, size_t last);

/// The same before differentiation, for the function's nodes up to `last` and as far beyond as it takes for
/// each variant to have its own derivatives.
ir::Node* splitThroughDerivatives(ir::Function& function, size_t last);

}  // namespace kiln::passes
