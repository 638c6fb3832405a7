#pragma once

#include "compiler/ir/module.h"

/// Where saving memory would cost much time, code is compiled twice and the call chooses.
namespace kiln::passes {

/// Puts the nodes from `first` to `last` of a region in a branch between a lean variant and a fast one, which
/// are alike so far. Gives it, or null if they are too many to compile twice.
ir::Node* splitIntoVariants(ir::Function& function, ir::Region& region, size_t first, size_t last);

/// The same before differentiation, for the function's nodes up to `last` and as far beyond as it takes for
/// each variant to have its own derivatives.
ir::Node* splitThroughDerivatives(ir::Function& function, size_t last);

}  // namespace kiln::passes
