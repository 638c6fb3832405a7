#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Gives the loops that read an oversized value, such as a kernel matrix, a lean variant whose steps compute
/// it for themselves. It runs before differentiation, which would give the value a cotangent of its own size.
///
///     K = exp(-(x[:, None] - x) ** 2)        if lean { for i in range(n) { v = exp(…) @ v } }
///     for i in range(n) { v = K @ v }   =>   else    { K = exp(…); for i in range(n) { v = K @ v } }
void addLeanLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
