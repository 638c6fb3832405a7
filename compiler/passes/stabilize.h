#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Rewrites formulas such as log(1 + exp(x)) to their stable forms, looking through views and gathers but
/// never through a variable that a derivative is taken by. Every other `Variable` is removed.
void stabilize(ir::Function& function);

}  // namespace kiln::passes
