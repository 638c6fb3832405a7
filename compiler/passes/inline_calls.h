#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Replaces each `Call` by its body, once there is no derivative left to take. Only a derivative's
/// recomputation stays a call: inlined, it would be merged with the original work, whose values would then be
/// kept after all.
void inlineCalls(ir::Function& function);

}  // namespace kiln::passes
