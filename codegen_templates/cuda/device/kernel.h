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

namespace kn {

// A kernel's control flow is the same for all threads of a block, so one of them speaks for it.

KN_INLINE void fail(const KernelFrame& frame, int site, i64 a = 0, i64 b = 0, i64 c = 0) {
  auto* word = reinterpret_cast<unsigned long long*>(&frame.failure->siteAfter);
  if (threadIndex() != 0 || atomicCAS(word, 0, site + 1) != 0) return;
  frame.failure->values[0] = a;
  frame.failure->values[1] = b;
  frame.failure->values[2] = c;
}

KN_INLINE void countSteps(const KernelFrame& frame, int loop, i64 steps) {
  if (threadIndex() == 0) atomicAdd(reinterpret_cast<unsigned long long*>(frame.stepCounts + loop), steps);
}

/// Moves the frame to this block's own copy of a parallel tile's arena.
KN_INLINE void enterArena(KernelFrame& frame, u8* copies, int arena) {
  frame.workspace = copies + blockIndex() * frame.arenaBytes[arena];
}

}  // namespace kn

#define KN_KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
