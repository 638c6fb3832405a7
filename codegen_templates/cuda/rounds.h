#pragma once

#include "codegen_templates/cuda/kernel_frame.h"

// What the host and its kernels agree on about how work is cut up.

namespace kn {

/// A thread merges so many words. It is odd, so that threads start in different banks of shared memory.
constexpr int kWordsPerThread = 9;
/// The most words that a block sorts or merges at a time.
constexpr int kSortTile = kWordsPerThread * kBlockThreads;
/// A scatter sorts words that have an index's place in these low bits, and its target above them.
constexpr int kScatterPlaceBits = 24;

/// How often `length` must be multiplied by `factor` to reach `count`.
KN_INLINE constexpr i64 roundsToReach(i64 count, i64 length, i64 factor) {
  i64 rounds = 0;
  for (; length < count; length *= factor) ++rounds;
  return rounds;
}

KN_INLINE constexpr i64 lengthAfter(i64 rounds, i64 factor) {
  i64 length = 1;
  for (; rounds > 0; --rounds) length *= factor;
  return length;
}

/// The binary logarithm of how many threads share a row of a reduction: the block, or part of a warp.
KN_INLINE constexpr i64 rowWidthBits(i64 length, i64 longRow) {
  const i64 most = length >= longRow ? kBlockThreads : minimum(length / 2, i64{kWarpThreads});
  return roundsToReach(most + 1, 2, 2);
}

}  // namespace kn
