#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// The reverse of a loop over examples computes each example again. Where it does not wait for the loop's
/// results, this takes them from it, and the forward loop becomes dead code.
///
///     for x in xs { cost += f(x) }             for x in xs { cost += f(x); dw += df(x) }
///     mean = cost / n                     =>   mean = cost / n
///     for x in xs { dw += df(x) }
void reuseRepeatedResults(ir::Function& function);

}  // namespace kiln::passes
