#pragma once

#include "compiler/schedule/cpu/cpu_axes.h"

namespace kiln::schedule {

/// Whether a load is strided along one axis, and has its neighbours in memory along another.
bool liesAcross(const Sweep::Access& access, int strided, int dense);

/// Takes a sweep in square blocks of its vector axis and `acrossBlocks`. Each load that lies across is first
/// transposed into a local array, so all memory is read and written in whole cache lines.
LoopNest emitInTransposedBlocks(Sweep sweep, const CpuAxes& axes, const Thresholds& thresholds,
                                Declarations& declarations);

}  // namespace kiln::schedule
