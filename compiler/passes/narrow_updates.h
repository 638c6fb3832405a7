#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Finds the updates of large state that are spelled as a new tensor but change only a part, and makes them
/// writes of that part. A read of a part gathers no more than that either.
///
///     where(arange(N)[:, None] == i, x, cache)        =>   cache[i] = x
///     where(p, scatter(cache, x, i), cache)           =>   if p { cache[i] = x }
///     concatenate([cache[:P], xs, cache[P + T:]])     =>   cache[P:P + T] = xs
///     own = cache[l]; own[i] = x; cache[l] = own      =>   cache[l, i] = x; own = cache[l]
///     cache[l][P:P + T]                               =>   cache[:, P:P + T][l]
void narrowUpdates(ir::Function& function, const Target& target);

}  // namespace kiln::passes
