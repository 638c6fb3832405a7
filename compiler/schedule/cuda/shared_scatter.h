#pragma once

#include "compiler/schedule/cuda/cuda_emitter.h"

namespace kiln::schedule {

/// Shares a scatter of many indices between all blocks. Neither method needs an atomic, and the order of
/// their sums follows from sizes and indices alone:
///
/// - Into a small tensor, each warp adds its terms to a private copy, and the copies are summed in order.
/// - Otherwise the indices are sorted, as many at a time as the quota allows, so that the writes to one
///   element form a run. The last of a run is written, or its sum is added. Long runs are summed as a tree.
///
/// The sweep has been through `chooseGpuAxes`. `inOrder` emits it for the calls that suit neither method.
void shareScatter(CudaEmitter& emitter, const Sweep& sweep, const Emitter::Action& inOrder);

/// The first method, and what is not negative in the calls that it suits.
void scatterByCopies(CudaEmitter& emitter, const Sweep& sweep);
ir::Size marginForCopies(CudaEmitter& emitter, const Sweep& sweep);

}  // namespace kiln::schedule
