#pragma once

#include "codegen_templates/common/types.h"

// What the host and its kernels agree on.

namespace kn {

/// Every kernel that shares its work has this many threads in a block.
constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
/// A launch gets all the blocks that it asks for, up to this many.
constexpr i64 kMostBlocks = i64{1} << 16U;
/// Threads that work alone come in smaller blocks, so that a few thousand reach most multiprocessors.
constexpr int kLoneThreads = 64;
/// A block computes a square of a product with this side, one element in each thread.
constexpr int kProductTile = 16;
/// A thread of a light elementwise kernel takes this many neighbouring elements in one access.
constexpr int kPackLanes = 4;

/// The first check that failed on one device.
struct KernelFailure {
  i64 siteAfter;  ///< The check's number plus one, so that zero is no failure.
  i64 values[3];
};

/// A call as a kernel sees it. All of it is in the memory of the kernel's device.
struct KernelFrame {
  u8* workspace;
  const i64* offsets;
  const i64* arenaBytes;
  KernelFailure* failure;
  i64* stepCounts;  ///< The forward steps of each loop.
  /// If threads work alone, how many have their buffers interleaved, so that neighbours touch one line.
  i64 interleaved = 1;

  template <class T>
  T* buffer(int index) const {
    return reinterpret_cast<T*>(workspace + offsets[index] * interleaved);
  }
};

}  // namespace kn
