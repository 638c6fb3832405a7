#pragma once

#include "codegen_templates/common/types.h"

namespace kn {

/// The sizes at which a CPU's routines change their method or cut their work. They affect speed and rounding,
/// and nothing else. Sizes that follow from the hardware, such as that of a register tile, are not among
/// them.
struct Thresholds {
  /// Sharing a loop with one more worker pays when each gets this many cycles of work.
  i64 workPerWorker = 8000;

  // ---- Matrix products ----

  i64 multiplicationsPerWorker = 1 << 18;
  /// The most terms that are summed in registers before they are added to the result.
  i64 maxDepth = 256;
  /// The same for a narrow result, whose vectors run along the sum.
  i64 dotBytes = 4096;
  /// A block of the right operand stays in the second-level cache. Both are multiples of kMaxPanelBytes.
  i64 minPackingBytes = 16 << 10;
  i64 maxPackingBytes = 256 << 10;
  /// A block of the right operand is read where it lies if it spans no more bytes than this,
  i64 compactBytes = 32 << 10;
  /// or if the product has no more rows than this; more, if the block's rows cannot evict each other.
  i64 maxUnpackedRows = 16;
  i64 maxWellSpreadRows = 128;
  /// A matrix of so many elements is fetched ahead, as if it lay in main memory.
  i64 farElements = 1 << 16;
  /// Against so few rows it is streamed and never packed, into sums that stay in the first-level cache.
  i64 maxStreamedRows = 8;
  i64 streamedSumBytes = 24 << 10;
  /// Against up to so many, each of its blocks stays in the first-level cache too, and has this depth and
  /// size.
  i64 maxLowRows = 256;
  i64 lowDepth = 96;
  i64 lowBlockBytes = 24 << 10;
  /// A transposed left operand is copied in strips if its depth and its column stride exceed this.
  i64 maxUnpackedStrip = 16;
  /// With this many rows each, workers share only the rows.
  i64 rowsPerWorker = 256;
  i64 byteRowsPerWorker = 48;
  /// A product with a tiny result and a long sum is cut into runs, which are summed apart.
  i64 maxPartialProductBytes = 2 << 10;
  i64 maxPartialProducts = 32;
  i64 minPartialProductDepth = 4096;
  /// The products of a batch run in groups, whose operands and results take at most so many bytes.
  i64 productGroupBytes = 24 << 10;
  /// A triangle of a result is cut into bands of columns: eight if these widths allow. Both are powers of 2.
  i64 minBandColumns = 32;
  i64 maxBandColumns = 128;

  // ---- Convolution ----

  /// The memory that each worker may use: the usual amount, and the least. Both are multiples of 1 KiB.
  i64 convQuota = 192 << 10;
  i64 minConvQuota = 16 << 10;
  /// Enough pixels in a block of patches to repay the work done for each of its rows.
  i64 blockPixels = 256;
  /// In little memory, a block has fewer pixels rather than fewer rows than about this.
  i64 fewBlockRows = 32;
  /// A depthwise block is read only once, so it should not outgrow the first-level cache.
  i64 depthwiseBytes = 24 << 10;
  /// With strides of 1 or 2, a depthwise convolution unfolds no patches, and takes so many taps in a pass.
  i64 maxDepthwiseTaps = 64;
  /// A 1 x 1 convolution reads its input in place, in blocks that stay in the second-level cache.
  i64 inPlaceBytes = 512 << 10;
  /// So many images of one pixel each are the rows of a matrix product.
  i64 minProductImages = 8;
  /// With no more filters than this in a group, the window slides over the input where it lies.
  i64 maxDirectOutputs = 4;
  /// A few pixels that fill no vector are summed as dot products, if the sums have so many terms for each.
  i64 depthPerLoosePixel = 16;
  /// A small filter's gradient is summed in parts, which together may take one more quota.
  i64 maxFilterParts = 16;
  /// With fewer channels or pixels, Winograd's transforms cost more than they save.
  i64 minWinogradChannels = 32;
  i64 minWinogradPixels = 36;
  /// The transformed inputs of a block stay in the second-level cache, unless the channels are very many.
  i64 winogradInputBytes = 512 << 10;

  // ---- Fourier transforms ----

  /// A length with a larger prime factor takes Bluestein's method. It is from 5 to 127.
  i64 maxRadix = 127;
  /// So does one with a factor of more than so many times the others, which would leave most lanes idle.
  i64 maxRadixRatio = 32;
  /// With so many lines, each takes one lane of the vectors: if they are no longer than this and lie side by
  /// side, or no longer than that and must be transposed.
  i64 minStripLines = 4;
  i64 maxStripLength = 4096;
  i64 maxTransposedLength = 256;
  /// Workers share each longer line.
  i64 maxUnsharedLength = 1 << 15;

  // ---- Sorting and selection ----

  /// `argTopK` gathers at least so many more candidates than it needs before it sorts them.
  i64 minSpareCandidates = 48;
  /// Rows that are no longer than this are sorted whole, a block of them at a time.
  i64 maxBlockedRow = 64;
  /// Workers share each longer row, if there are too few rows to go round.
  i64 maxUnsharedSort = 1 << 13;
  /// After so many uneven splits, a quicksort halves the range of its keys, which bounds its time.
  i64 mostUnevenSplits = 8;

  // ---- Linear algebra ----

  /// A triangular factorization or solve of at most this order is not cut into blocks, and in a batch each
  /// matrix gets one lane of a vector.
  i64 maxUnblockedOrder = 32;
  /// Up to this order, two vectors of matrices are taken together.
  i64 maxPairedOrder = 12;
  /// A larger problem is halved until its order is at most this.
  i64 leafOrder = 8;
  /// The most right sides that are solved together. It is a multiple of 8.
  i64 solveColumns = 256;
  /// In `qr`, `eigh` and `svd`, a matrix with no more rows or columns than this gets one lane of a vector. On
  /// a GPU it gets one thread, as does a band that is no wider.
  i64 maxLaneOrder = 8;
  /// So many Householder reflections are applied together, as products.
  i64 reflectionsPerBlock = 32;
  /// The rotations of so many QR sweeps are applied together.
  i64 sweepsPerPass = 32;
  /// A CPU copies a band at least this wide, so that its sums run along vectors.
  i64 minCopiedBand = 14;
};

// A library's units must all agree on this. It is the initialiser of a Thresholds.
#ifndef KN_THRESHOLDS
#define KN_THRESHOLDS \
  {                   \
  }
#endif

constexpr Thresholds kThresholds = KN_THRESHOLDS;

}  // namespace kn
