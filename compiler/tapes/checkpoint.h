#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tapes {

/// Lets each call choose how much of a loop's tape to store, and fills in `Function::tapes`.
///
/// A stack that a forward loop writes and only reverse loops read need not exist. Both are cut into segments,
/// of which one is stored at a time; a reader that reaches another replays it from a snapshot of the carries.
/// The length of a segment and the number of snapshots are symbols, so one form covers storing everything,
/// keeping every k-th step, and binomial placement. Dead stacks and carries must have been removed.
///
///     for x in xs {                          tile segment of xs {
///       collect hs = h; h = f(h, x)            if due { snapshots[slot] = h }
///     }                                        for x in segment { collect tape = h; h = f(h, x) }
///                                       =>   }
///     for h in hs reverse {                  tile segment of xs reverse {
///       dh = df(h, dh)                         if not held { tape = replay from the last snapshot }
///     }                                        for h in tape reverse { dh = df(h, dh) }
///                                            }
void checkpointLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tapes
