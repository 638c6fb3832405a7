#pragma once

#include "compiler/schedule/loop_ir/program.h"

namespace kiln::schedule {

/// Gives the source of each copy between devices its own two steps, so that neither device waits for more of
/// the other's queue than it must. The source offers the tensor as soon as it is written, the target copies
/// it when it needs it, and the source waits for that copy as late as it can.
///
///     z = scale(x)     on left          z = scale(x)     on left
///     y = net(z)       on left          offer(z)         on left
///     transfer(z)      on both    →     y = net(z)       on left
///     y2 = net2(z)     on right         transfer(z)      on right
///                                       y2 = net2(z)     on right
///                                       release(z)       on left
///
/// It comes before lifetimes are assigned, since a tensor keeps its place until it is released.
void splitTransfers(Entry& entry);

}  // namespace kiln::schedule
