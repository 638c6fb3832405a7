#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Orders the nodes so that large state can be changed where it lies. What reads the old value goes before
/// the write; if that cannot be, a slice that it reads is copied first. Checks and loops go before the
/// updates that they do not depend on, which then need no undoing.
///
///     first = cache[0]                        first = copy(cache[0])
///     new = scatter(cache, x, i)              check …
///     y = sum(cache) + new[1] * first    =>   total = sum(cache)
///     check …                                 new = scatter(cache, x, i)
///                                             y = total + new[1] * first
void orderUpdates(ir::Function& function, const Target& target);

}  // namespace kiln::passes
