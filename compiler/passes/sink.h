#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Where dims choose an arm of a branch, moves into each arm the work that only it needs. The other calls
/// then spend neither time nor memory on it, as on the tape that only a Jacobian by rows reads.
///
///     t = f(x); y = if N <= M { g(x) } else { h(t) }   =>   y = if N <= M { g(x) } else { t = f(x); h(t) }
void sinkIntoArms(ir::Function& function);

}  // namespace kiln::passes
