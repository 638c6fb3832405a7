#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Turns a tensor that a loop fills row by row into a collected one, and the reads of its latest rows into
/// carries. The steps then no longer seem to depend on all of it, and it needs no tape.
///
///     for t in range(1, T) { s[t] = f(s[t - 1]) }   =>   h = s[0]
///                                                        for t in range(1, T) { h = f(h); collect hs = h }
///                                                        s[1:] = hs
void collectWrites(ir::Function& function);

}  // namespace kiln::tapes
