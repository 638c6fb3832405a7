#pragma once

#include "compiler/schedule/cuda/gpu_loops.h"

namespace kiln::schedule {

/// Writes a product of a few vectors with a matrix, for a block that runs it at each step of a loop. With
/// only eight warps to hide latency behind, each thread needs many loads under way. If its share of a fixed
/// matrix is at most `spareBytes`, the code is straight-line, so that NVRTC loads that share once, before the
/// loop, and keeps it in registers; `spareBytes` is then less by as much.
///
/// Gives nothing for any other sweep. The axes must have been normalized.
std::optional<Block> emitBlockProduct(const Sweep& sweep, const Threads& threads, int64_t& spareBytes,
                                      const Thresholds& thresholds, Declarations& declarations);

}  // namespace kiln::schedule
