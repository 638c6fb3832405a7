#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Loop versioning for small dims. A step over tensors of small constant shapes is straight-line code in
/// registers, and several times as fast as one whose sizes only the call knows. So a loop over matrices whose
/// order is a dim gets copies that are padded to a few constant orders.
///
///     for y in ys { a: f64[K] = … }   =>   if K <= 2      { for y in ys { a: f64[2] = … } }
///                                          else if K <= 4 { for y in ys { a: f64[4] = … } }
///                                          …
///                                          else           { for y in ys { a: f64[K] = … } }
///
/// A loop and the loops that read its tape share one branch.
void versionLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
