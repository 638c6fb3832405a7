#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Removes what cannot reach a result or an effect, down to single carries, sequences and outputs. A carry
/// that only feeds itself is dead, which is why a loop that only accumulates ends up without a tape.
void removeDeadCode(ir::Function& function);

}  // namespace kiln::passes
