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
void checkpointLoops(ir::Function& function, const Target& target);

}  // namespace kiln::tapes
