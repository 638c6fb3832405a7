#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/cuda/device/builtins.h"
#include "codegen_templates/cuda/kernel_frame.h"

// Who a thread is, and how threads combine their values.

namespace kn {

KN_INLINE i64 threadIndex() { return threadIdx.x; }
KN_INLINE i64 blockIndex() { return blockIdx.x; }
KN_INLINE i64 blockCount() { return gridDim.x; }

/// Every thread of the block must reach it. Each then sees what the others wrote before it.
KN_INLINE void barrier() { __syncthreads(); }

/// The blocks that share a routine's work.
struct Team {
  i64 block;
  i64 blocks;

  i64 thread() const { return block * kBlockThreads + threadIndex(); }
  i64 threads() const { return blocks * kBlockThreads; }
};

KN_INLINE Team wholeGrid() { return {blockIndex(), blockCount()}; }
KN_INLINE Team ownBlock() { return {0, 1}; }

/// Gives each thread the combination of its group of `kWidth` neighbours: part of a warp, or the block. Every
/// thread of the block must reach it.
template <int kWidth, class T, class Combine>
KN_INLINE T combineAcross(T value, Combine combine) {
  constexpr unsigned kAllLanes = 0xffffffffU;
  KN_UNROLLED
  for (int distance = (kWidth < kWarpThreads ? kWidth : kWarpThreads) / 2; distance > 0; distance /= 2)
    value = combine(value, static_cast<T>(__shfl_xor_sync(kAllLanes, +value, distance)));
  if constexpr (kWidth > kWarpThreads) {
    static_assert(kWidth == kBlockThreads);
    constexpr int kWarps = kBlockThreads / kWarpThreads;
    __shared__ T ofWarps[kWarps];
    if (threadIndex() % kWarpThreads == 0) ofWarps[threadIndex() / kWarpThreads] = value;
    barrier();
    value = combineAcross<kWarps>(ofWarps[threadIndex() % kWarps], combine);
    barrier();
  }
  return value;
}

#define KN_REDUCE_THREADS(name, operation)                                         \
  template <int kWidth, class T>                                                   \
  KN_INLINE T name(T value) {                                                      \
    return combineAcross<kWidth>(value, [](T a, T b) { return operation(a, b); }); \
  }
KN_REDUCTIONS(KN_REDUCE_THREADS)
#undef KN_REDUCE_THREADS

}  // namespace kn
