#pragma once

#include "compiler/schedule/loop_ir/program.h"

namespace kiln::schedule {

/// Lets each device of an entry have a thread of its own, so that a full queue or a wait on one holds back no
/// other. Every thread runs the whole of the host's code, and skips what is not in the slice of its devices.
///
///     while (fetch(left, more)) {        if (serves(left))
///       step(h)     on left                while (fetch(left, more)) step(h)
///     }                             →    if (serves(right))
///     for (t …) step(g)  on right          for (t …) step(g)
///
/// Threads meet only for a transfer, for a value that one fetches and another needs, for the checks that must
/// pass before a kernel that might otherwise never end, and to commit. One thread that serves all the devices
/// runs the entry as it was. An entry with only a few launches is left alone.
void addDeviceThreads(Entry& entry);

}  // namespace kiln::schedule
