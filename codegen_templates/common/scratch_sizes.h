#pragma once

#include "codegen_templates/common/thresholds.h"

// How much memory the routines need. `Int` is i64, or the compiler's symbolic size. Each formula is the same
// for every target, never falls as a size grows, and gives a multiple of 64 bytes. The compiler says which
// thresholds the routines will have, and the routines take their own.

namespace kn {

constexpr i64 kCacheLine = 64;

/// The widest panel of a packed matrix, on any target.
constexpr i64 kMaxPanelBytes = 256;

/// The most filters that a convolution takes through its patches together, on any target.
constexpr i64 kMaxStripFilters = 8;

/// Winograd's convolution takes a block of tiles, of so many points each, through a strip of filters at a
/// time.
constexpr i64 kWinogradPoints = 16;
constexpr i64 kMinWinogradBlockTiles = 48;
constexpr i64 kWinogradBlockTiles = 192;
constexpr i64 kMaxLooseTiles = 4;           ///< The last block may have so many more.
constexpr i64 kMaxWinogradChannels = 4096;  ///< More would fit no quota.

/// Room for `count` elements, in an odd number of cache lines, which spreads such rows over the cache.
KN_INLINE i64 oddLines(i64 count, i64 elementBytes) {
  const i64 line = kCacheLine / elementBytes;
  return (ceilDiv(count, line) | 1) * line;
}

namespace scratch {

template <class Int>
KN_INLINE Int atMost(const Int& x, i64 limit) {
  return minimum(x, Int(limit));
}

/// 1 from a threshold on, and 0 below it.
template <class Int>
KN_INLINE Int reaches(const Int& size, i64 threshold) {
  return atMost(floorDiv(size, Int(threshold)), 1);
}

template <class Int>
KN_INLINE Int padded(const Int& x, i64 multiple) {
  return floorDiv(x + Int(multiple - 1), Int(multiple)) * Int(multiple);
}

/// At least `oddLines` of so many elements.
template <class Int>
KN_INLINE Int rowBytes(const Int& count, i64 elementBytes) {
  return padded(count * Int(elementBytes), kCacheLine) + Int(kCacheLine);
}

/// m n k, for telling small products from large ones without overflow.
template <class Int>
KN_INLINE Int volume(const Int& m, const Int& n, const Int& k) {
  return atMost(m, 1 << 20) * atMost(n, 1 << 20) * atMost(k, 1 << 20);
}

/// What one worker packs at a time. Small products make do with little, unless `b` is large.
template <class Int>
KN_INLINE Int packingBytes(const Int& m, const Int& n, const Int& k, i64 elementBytes,
                           const Thresholds& thresholds = kThresholds) {
  const Int whole = atMost(k, 1 << 20) * padded(atMost(n, 1 << 20) * Int(elementBytes), kMaxPanelBytes);
  const Int earned = floorDiv(volume(maximum(m, Int(64)), n, k), Int(256 * thresholds.minPackingBytes)) *
                     Int(thresholds.minPackingBytes);
  return minimum(whole, atMost(earned + Int(thresholds.minPackingBytes), thresholds.maxPackingBytes));
}

/// The most workers that a job of so many multiplications is given.
template <class Int>
KN_INLINE Int productWorkers(const Int& multiplications, const Int& workers,
                             const Thresholds& thresholds = kThresholds) {
  return minimum(workers, floorDiv(multiplications, Int(thresholds.multiplicationsPerWorker)) + Int(1));
}

template <class Int>
KN_INLINE Int partialProducts(const Int& k, const Thresholds& thresholds = kThresholds) {
  return atMost(floorDiv(k, Int(thresholds.minPartialProductDepth)), thresholds.maxPartialProducts);
}

template <class Int>
KN_INLINE Int partialProductBytes(const Int& m, const Int& n, i64 elementBytes,
                                  const Thresholds& thresholds = kThresholds) {
  return padded(
      atMost(atMost(m, 1 << 20) * atMost(n, 1 << 20) * Int(elementBytes), thresholds.maxPartialProductBytes),
      kCacheLine);
}

/// The widest vectors for each element of a small system a[n, n], b[n, k], and for a permutation.
/// A pair of them may need one more line to be aligned.
template <class Int>
KN_INLINE Int laneBytes(const Int& n, const Int& k, const Thresholds& thresholds = kThresholds) {
  const auto upTo = [&](i64 most, i64 vectors) {
    const Int order = atMost(n, most);
    return order * (order + atMost(k, thresholds.maxUnblockedOrder) + Int(1)) * Int(vectors * kCacheLine);
  };
  return maximum(upTo(thresholds.maxUnblockedOrder, 1), upTo(thresholds.maxPairedOrder, 2)) + Int(kCacheLine);
}

/// For one system at a time: the packing of its products, or a copy of the columns that `lu` is at.
template <class Int>
KN_INLINE Int systemBytes(const Int& n, const Int& k, i64 elementBytes,
                          const Thresholds& thresholds = kThresholds) {
  const i64 most = thresholds.maxUnblockedOrder, leaf = 2 * thresholds.leafOrder;
  const Int order = atMost(n, most);
  const Int panel =
      maximum(order * rowBytes(order, elementBytes), atMost(n, leaf) * rowBytes(n, elementBytes));
  return maximum(panel, reaches(n, most + 1) * packingBytes(n, k, n, elementBytes, thresholds));
}

/// One worker's share of a convolution's scratch: patches, and then a quarter for packing.
template <class Int>
KN_INLINE Int convWorkerBytes(const Int& filterSize, const Int& pixels, i64 elementBytes, const Int& quota,
                              const Thresholds& thresholds = kThresholds) {
  const Int patches =
      atMost(filterSize, 1 << 20) * padded(atMost(pixels, 1 << 20) * Int(elementBytes), kMaxPanelBytes);
  return minimum(patches * Int(2) + Int(thresholds.minConvQuota),
                 floorDiv(maximum(quota, Int(thresholds.minConvQuota)), Int(1024)) * Int(1024));
}

/// A strip's products, and then its transformed filters.
KN_INLINE i64 winogradFilterBytes(i64 channels, i64 elementBytes) {
  const i64 rows = kWinogradBlockTiles * elementBytes + kCacheLine + rowBytes(channels, elementBytes);
  return kMaxStripFilters * kWinogradPoints * rows + kCacheLine;
}

/// The tiles of a block, which is a multiple of the least. The filters are transformed again for each block.
KN_INLINE i64 winogradTiles(i64 channels, i64 elementBytes, const Thresholds& thresholds = kThresholds) {
  const i64 least = kWinogradPoints * kMinWinogradBlockTiles * channels * elementBytes;
  return minimum(maximum(floorDiv(thresholds.winogradInputBytes, least), 1) * kMinWinogradBlockTiles,
                 kWinogradBlockTiles);
}

/// Transformed inputs come last. Spare lines set their points apart.
KN_INLINE i64 winogradWorkerBytes(i64 channels, i64 elementBytes,
                                  const Thresholds& thresholds = kThresholds) {
  const i64 tiles = winogradTiles(channels, elementBytes, thresholds) + kMaxLooseTiles;
  return winogradFilterBytes(channels, elementBytes) +
         kWinogradPoints * (rowBytes(channels * tiles, elementBytes) + 2 * kCacheLine);
}

}  // namespace scratch

template <class Int>
KN_INLINE Int matmulScratchBytes(const Int& m, const Int& n, const Int& k, const Int& workers,
                                 i64 elementBytes, const Thresholds& thresholds = kThresholds) {
  return scratch::productWorkers(scratch::volume(m, n, k), workers, thresholds) *
             scratch::packingBytes(m, n, k, elementBytes, thresholds) +
         scratch::partialProducts(k, thresholds) *
             scratch::partialProductBytes(m, n, elementBytes, thresholds);
}

/// The most workers that a batch of products is given. Each product costs as much as a few more terms would,
/// and uses whole vectors.
template <class Int>
KN_INLINE Int batchWorkers(const Int& batch, const Int& m, const Int& n, const Int& k, const Int& workers,
                           const Thresholds& thresholds = kThresholds) {
  const Int each = scratch::volume(m, scratch::padded(n, 8), k + Int(8));
  return scratch::productWorkers(scratch::atMost(batch, 1 << 30) * scratch::atMost(each, 1 << 30), workers,
                                 thresholds);
}

template <class Int>
KN_INLINE Int matmulBatchScratchBytes(const Int& batch, const Int& m, const Int& n, const Int& k,
                                      const Int& workers, i64 elementBytes,
                                      const Thresholds& thresholds = kThresholds) {
  return batchWorkers(batch, m, n, k, workers, thresholds) *
         matmulScratchBytes(m, n, k, Int(1), elementBytes, thresholds);
}

/// What `packRight` writes.
template <class Int>
KN_INLINE Int packedRightBytes(const Int& k, const Int& n, i64 elementBytes) {
  return k * scratch::padded(n * Int(elementBytes), kMaxPanelBytes);
}

/// For `conv` and `convInputGradient`. `filterSize` counts the whole filter's elements, and `pixels` those of
/// one channel of one output image.
template <class Int>
KN_INLINE Int convScratchBytes(const Int& filterSize, const Int& pixels, const Int& workers, i64 elementBytes,
                               const Int& quota, const Thresholds& thresholds = kThresholds) {
  return workers * scratch::convWorkerBytes(filterSize, pixels, elementBytes, quota, thresholds);
}

/// For `conv` with a quota above the usual, which it uses for Winograd's method if that fits.
template <class Int>
KN_INLINE Int convWinogradScratchBytes(const Int& filterSize, const Int& pixels, i64 channels,
                                       const Int& workers, i64 elementBytes, const Int& quota,
                                       const Thresholds& thresholds = kThresholds) {
  const i64 worker = scratch::winogradWorkerBytes(channels, elementBytes, thresholds);
  return maximum(scratch::reaches(quota, worker) * workers * Int(worker),
                 convScratchBytes(filterSize, pixels, workers, elementBytes,
                                  scratch::atMost(quota, thresholds.convQuota), thresholds));
}

template <class Int>
KN_INLINE Int convFilterGradientScratchBytes(const Int& filterSize, const Int& pixels, const Int& workers,
                                             i64 elementBytes, const Int& quota,
                                             const Thresholds& thresholds = kThresholds) {
  const Int parts =
      minimum(minimum(filterSize, quota) * Int(elementBytes * thresholds.maxFilterParts), quota);
  return convScratchBytes(filterSize, pixels, workers, elementBytes, quota, thresholds) +
         scratch::padded(parts, kCacheLine);
}

/// For matrices of order n. The other operand, if there is one, has k columns; and otherwise k is 0.
template <class Int>
KN_INLINE Int linalgScratchBytes(const Int& batch, const Int& n, const Int& k, const Int& workers,
                                 i64 elementBytes, const Thresholds& thresholds = kThresholds) {
  return workers * maximum(scratch::reaches(batch, 2) * scratch::laneBytes(n, k, thresholds),
                           scratch::systemBytes(n, maximum(n, k), elementBytes, thresholds));
}

/// Two arrays of keys, which have at least four bytes.
template <class Int>
KN_INLINE Int sortScratchBytes(const Int& rows, const Int& n, const Int& workers, i64 elementBytes) {
  return minimum(rows, workers) * scratch::padded(n * Int(2 * maximum(elementBytes, 4)), kCacheLine);
}

template <class Int>
KN_INLINE Int argsortScratchBytes(const Int& rows, const Int& n, const Int& workers) {
  return minimum(rows, workers) * scratch::padded(n * Int(8), kCacheLine);
}

/// `argTopK` sorts its candidates when it has so many.
template <class Int>
KN_INLINE Int topKCandidates(const Int& n, const Int& k, const Thresholds& thresholds = kThresholds) {
  return minimum(n, k + maximum(k * Int(3), Int(thresholds.minSpareCandidates)));
}

/// It scans so many elements at a time, and all of them may be candidates.
constexpr i64 kTopKBlock = 64;

template <class Int>
KN_INLINE Int argTopKScratchBytes(const Int& rows, const Int& n, const Int& k, const Int& workers,
                                  const Thresholds& thresholds = kThresholds) {
  const Int room = minimum(n, topKCandidates(n, k, thresholds) + Int(kTopKBlock));
  return minimum(rows, workers) * scratch::padded(room * Int(16), kCacheLine);
}

}  // namespace kn
