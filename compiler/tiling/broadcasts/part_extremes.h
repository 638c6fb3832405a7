#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// The gradient of a maximum must be taken in the very tile that found it. Where one oversized value has
/// extremes along several axes, as for the Chamfer distance, no one tile can do that for all. This adds a
/// lean variant in which each has a copy of the value, and so a gradient of its own. It runs before
/// differentiation.
void partExtremes(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
