#pragma once

#include "codegen_templates/common/elementwise.h"
#include "codegen_templates/cuda/device/builtins.h"
#include "codegen_templates/cuda/kernel_frame.h"

// Who a thread is, and how threads combine their values.

namespace kn {

KN_INLINE i64 threadIndex() { return threadIdx.x; }
KN_INLINE i64 blockIndex() { return blockIdx.x; }
KN_INLINE i64 blockCount() { return gridDim.x; }

constexpr int kBlockWarps = kBlockThreads / kWarpThreads;
constexpr unsigned kAllLanes = 0xffffffffU;

KN_INLINE int warpIndex() { return static_cast<int>(threadIdx.x / kWarpThreads); }
KN_INLINE int laneIndex() { return static_cast<int>(threadIdx.x % kWarpThreads); }

/// What another thread of the warp passes. All of them must reach it.
template <class T>
KN_INLINE T fromLane(T value, int lane) {
  return static_cast<T>(__shfl_sync(kAllLanes, +value, lane));
}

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
/// thread of that warp or block must reach it.
template <int kWidth, class T, class Combine>
KN_INLINE T combineAcross(T value, Combine combine) {
  KN_UNROLLED
  for (int distance = (kWidth < kWarpThreads ? kWidth : kWarpThreads) / 2; distance > 0; distance /= 2)
    value = combine(value, static_cast<T>(__shfl_xor_sync(kAllLanes, +value, distance)));
  if constexpr (kWidth > kWarpThreads) {
    static_assert(kWidth == kBlockThreads);
    __shared__ T ofWarps[kBlockWarps];
    if (laneIndex() == 0) ofWarps[warpIndex()] = value;
    barrier();
    value = combineAcross<kBlockWarps>(ofWarps[threadIndex() % kBlockWarps], combine);
    barrier();
  }
  return value;
}

/// The same for a width that the call has chosen.
template <class T, class Combine>
KN_INLINE T combineAcross(T value, i64 width, Combine combine) {
  if (width == kBlockThreads) return combineAcross<kBlockThreads>(value, combine);
  for (int distance = static_cast<int>(width) / 2; distance > 0; distance /= 2)
    value = combine(value, fromLane(value, laneIndex() ^ distance));
  return value;
}

#define KN_REDUCE_THREADS(name, operation)                                         \
  template <int kWidth, class T>                                                   \
  KN_INLINE T name(T value) {                                                      \
    return combineAcross<kWidth>(value, [](T a, T b) { return operation(a, b); }); \
  }                                                                                \
  template <class T>                                                               \
  KN_INLINE T name(T value, i64 width) {                                           \
    return combineAcross(value, width, [](T a, T b) { return operation(a, b); });  \
  }
KN_REDUCTIONS(KN_REDUCE_THREADS)
#undef KN_REDUCE_THREADS

}  // namespace kn
