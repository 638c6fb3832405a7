#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Replaces each `Call` by its body, once there is no derivative left to take. A derivative's recomputation
/// reads its inputs through a `Barrier`, or it would be merged with the original work, whose values would
/// then be kept after all.
void inlineCalls(ir::Function& function);

/// Comes after the last pass that merges equal nodes.
void removeBarriers(ir::Function& function);

}  // namespace kiln::passes
