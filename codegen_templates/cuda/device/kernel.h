#pragma once

// Everything that a model's CUDA kernels use.

#include "codegen_templates/common/checkpoint_schedule.h"
#include "codegen_templates/cuda/device/banded.h"
#include "codegen_templates/cuda/device/cumulative.h"
#include "codegen_templates/cuda/device/fourier.h"
#include "codegen_templates/cuda/device/linalg.h"
#include "codegen_templates/cuda/device/math.h"
#include "codegen_templates/cuda/device/orthogonal.h"
#include "codegen_templates/cuda/device/packs.h"
#include "codegen_templates/cuda/device/pool.h"
#include "codegen_templates/cuda/device/product.h"
#include "codegen_templates/cuda/device/ranked_words.h"
#include "codegen_templates/cuda/device/scatter.h"
#include "codegen_templates/cuda/device/sort.h"
#include "codegen_templates/cuda/device/vendor_lines.h"
#include "codegen_templates/cuda/device/vendor_matrices.h"

namespace kn {

/// Unless threads work alone, control flow is the same for all those of a block, so one speaks for them.
KN_INLINE bool speaks(const KernelFrame& frame) { return frame.interleaved > 1 || threadIndex() == 0; }

KN_INLINE void fail(const KernelFrame& frame, int site, i64 a = 0, i64 b = 0, i64 c = 0) {
  auto* word = reinterpret_cast<unsigned long long*>(&frame.failure->siteAfter);
  if (!speaks(frame) || atomicCAS(word, 0, site + 1) != 0) return;
  frame.failure->values[0] = a;
  frame.failure->values[1] = b;
  frame.failure->values[2] = c;
}

/// Whether no check has failed. None may be running meanwhile.
KN_INLINE bool checksPassed(const KernelFrame& frame) { return frame.failure->siteAfter == 0; }

/// The same while other blocks may fail theirs. Every thread of the block must reach it, and all agree.
KN_INLINE bool checksPassedSoFar(const KernelFrame& frame) {
  __shared__ bool havePassed;
  if (threadIndex() == 0) havePassed = *static_cast<volatile i64*>(&frame.failure->siteAfter) == 0;
  barrier();
  return havePassed;
}

/// One serves for all kernels, since each device has its own module and runs one kernel at a time.
static __device__ unsigned arrivedBlocks;

/// Whether this block is the last of so many to get here. It then sees all that the others wrote, and none
/// has had to wait. Every thread of the block must reach it.
KN_INLINE bool arrivesLast(i64 blocks) {
  __shared__ bool isLast;
  barrier();
  if (threadIndex() == 0) {
    __threadfence();
    isLast = atomicInc(&arrivedBlocks, blocks - 1) == blocks - 1;  // The last sets it back to zero.
    __threadfence();
  }
  barrier();
  return isLast;
}

KN_INLINE void countSteps(const KernelFrame& frame, int loop, i64 steps) {
  if (speaks(frame) && steps != 0)
    atomicAdd(reinterpret_cast<unsigned long long*>(frame.stepCounts + loop), steps);
}

/// Moves the frame to this block's own copy of a parallel tile's arena.
KN_INLINE void enterArena(KernelFrame& frame, u8* copies, int arena) {
  frame.workspace = copies + blockIndex() * frame.arenaBytes[arena];
}

/// Moves it to an arena of which so many threads have a copy each. Element `i` of a thread's buffer is at
/// `i * threads + thread`.
KN_INLINE void enterInterleaved(KernelFrame& frame, u8* copies, i64 threads) {
  frame.workspace = copies;
  frame.interleaved = threads;
}

/// Moves it back to the arena of the buffer that holds those copies.
KN_INLINE void leaveInterleaved(KernelFrame& frame, u8* copies, int holder) {
  frame.workspace = copies - frame.offsets[holder];
  frame.interleaved = 1;
}

}  // namespace kn

#define KN_CALLED static __noinline__
#define KN_KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
