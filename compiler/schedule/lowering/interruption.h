#pragma once

#include "compiler/schedule/fusion/fusion.h"
#include "compiler/schedule/loop_ir/loop_ir.h"

/// What lets a host end a long call, and leave the state as it was.
namespace kiln::schedule {

bool writesState(const Statement& statement);

/// The first step from which an entry may write this many bytes of state in place with no log. Such a
/// write cannot be undone, so it waits for every check, and for the steps that may run long.
int firstCommittingStep(const FusedRegion& entry, int64_t stateBytes);

/// How an entry commits.
struct Commit {
  size_t earliest = 0;         // The writes of the statements before this one can be undone.
  std::vector<Expr> operands;  // Those that the target's `mayCommit` takes after the frame.
};

/// Makes an entry poll every few microseconds, up to its first lasting write to the state, where it commits.
///
///     for (step …) {                for (step …) {
///       y = cos(y);                   if (pollAt(frame, step, 4096)) return;
///     }                       →       y = cos(y);
///     n[0] = y;                     }
///                                   if (mayCommit(frame) == 0) return;
///                                   n[0] = y;
///
/// A poll cannot be seen in a call's time: a loop pays one test of its counter for each step, and the
/// innermost loops of sweeps pay nothing. A GPU's kernels do not poll.
void addPollsAndCommit(Block& entry, Commit commit);

}  // namespace kiln::schedule
