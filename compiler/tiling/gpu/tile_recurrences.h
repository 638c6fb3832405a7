#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// For a GPU, gives each row of a batch of recurrences to a thread, or to a block if it is wide, with the
/// time loop inside. The tiles have one row each, so the shapes in them are those of a lone recurrence, and
/// its carries can stay in registers or in shared memory. The loops that read a tape join the one that writes
/// it.
///
///     h = zeros([B])                      parallel tile row of B, in threads {
///     for x in xs {                         h = zeros([1]); t = 0
///       h = a * h + x               =>      for x in xs[:, row] { h = a * h + x; t += sum(h) }
///       cost += sum(h)                      collect ts = t
///     }                                   }
///                                         cost += sum(ts)
///
/// It takes only the loops whose rows are small for any dims, and have no large weights.
void tileRecurrences(ir::Function& function, const Target& target);

/// The same for each loop that is left, after checkpointing and after `batchSteps` has taken the products out
/// that need not wait. Where dims decide whether blocks beat a launch for each step, the call chooses.
void tileRemainingRecurrences(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
