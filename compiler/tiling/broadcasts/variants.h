#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

/// Where repeating an oversized value would cost much time, the call chooses whether to store it.
namespace kiln::tiling {

/// Puts the nodes from `first` to `last` of a region in a branch between a lean variant and a fast one, which
/// are alike so far. Gives it, or null if they are too many to compile twice.
ir::Node* splitIntoVariants(ir::Function& function, ir::Region& region, size_t first, size_t last);

/// Gives the loops that read an oversized value, such as a kernel matrix, a lean variant whose steps compute
/// it for themselves. It runs before differentiation, which would give the value a cotangent of its own size.
///
///     K = exp(-(x[:, None] - x) ** 2)        if lean { for i in range(n) { v = exp(…) @ v } }
///     for i in range(n) { v = K @ v }   =>   else    { K = exp(…); for i in range(n) { v = K @ v } }
void addLeanLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
