#pragma once

#include <cstdint>

#include "codegen_templates/common/thresholds.h"

namespace kiln {

/// The sizes, by default for a CPU, at which the passes and the scheduler change their method or cut their
/// work. They affect speed, memory and rounding, and nothing else, so tests shrink them to send small
/// programs down the paths for large ones. Work is counted in additions.
struct Thresholds {
  // ---- Spelling out small linear algebra ----

  int64_t mostProductTerms = 1000;
  int64_t mostOuterProducts = 4;
  int64_t fewestStreamedElements = 1 << 17;  // On a CPU, a routine multiplies such a matrix by a vector.
  int64_t largestTriangle = 6;
  int64_t largestPivoted = 4;  // Pivoting without branches takes n^3 selections.

  /// The loop of a Jacobian with no more directions is unrolled, until a function has gained so many nodes.
  int64_t mostUnrolledDirections = 8;
  int64_t mostUnrolledNodes = 2500;

  // ---- Short axes and thin borders ----

  /// A tensor may be split into its components if its last axes are no longer than this, and give no more.
  int64_t longestShortAxis = 16;
  int64_t mostComponents = 64;
  /// The most operations that a function's split nodes may become.
  int64_t mostComponentNodes = 3000;
  /// Sweeps read through a pad or a shift of at most so many elements.
  int64_t widestBorder = 8;

  // ---- Sorting ----

  /// The ends of a sorted row are selected if it is so many times as long as they are.
  double leastSelectionGain = 4;

  // ---- Tiles of rows, and of steps that only accumulate ----

  /// Work that repays handing it to another thread.
  int64_t threadWork = 1 << 17;
  /// A parallel sum has at most so many parts, whose partial results take so many bytes together.
  int64_t mostParts = 32;
  int64_t partialBytes = 2 << 20;
  /// If the budget allows, it has at least so many, and a multiple of that, to share out evenly.
  int64_t fewestParts = 1;
  int64_t partMultiple = 4;
  /// The partial results may take so many times what one chunk of work may.
  int64_t partialQuotas = 1;
  /// The same for the tiles of a recurrence's rows.
  int64_t mostLoopParts = 32;
  int64_t loopPartialBytes = 2 << 20;
  /// Whether rows are tiled outside loops too, to keep them in a cache.
  bool tilesForCache = true;
  /// A step that adds up more than this has work enough for all threads by itself.
  int64_t largestSumBytes = 512 << 10;
  int64_t tileBytes = 256 << 10;
  int64_t fewestRows = 4;
  double fewKept = 1024;  // A reduction with more has threads along what it keeps.
  /// Each tile goes through a product's other operand, or its partial result. A product with a larger one is
  /// bound by arithmetic anyway, and is better off with all its rows.
  double largestSharedBytes = 128 << 10;
  /// How often a tile should use each element of those, to repay packing or summing them.
  double reuse = 64;
  /// A loop's tile reads its weights at every step, so they must stay in the cache; larger ones need more
  /// rows.
  double largestWeightBytes = 4 << 20;
  double weightBytesPerRow = 48 << 10;
  int64_t fewestLoopRows = 8;
  int64_t fewestCarriedElements = 64;
  /// Without weights, rows that carry so many elements are enough for a tile, however few they are.
  int64_t ampleCarriedElements = 1024;

  /// A loop over examples is batched if it may have so many steps, and then takes at most so many at a time.
  int64_t fewestMappedRows = 3;
  int64_t mostMappedRows = 64;
  int64_t mostDivergentRows = 32;  // The same if all wait for the one whose inner loop runs longest.
  int64_t fewestScalarRows = 8;    // A call with fewer runs recurrences on scalars one by one.
  double leastMapGain = 0.6;       // The share of its time that batching must speed up.

  // ---- Values that are too large to store ----

  /// They have so many times the elements of all that they are made from, and may have more bytes than this.
  double leastGrowth = 8;
  int64_t largestUntiledBytes = 1 << 20;
  /// Smaller ones are stored rather than computed again, if the quota allows.
  int64_t mostCachedBytes = 8 << 20;
  /// Straight-line code gets replays only if they may save so much.
  double leastReplayedBytes = 2 << 20;

  // ---- Versions of loops for small dims ----

  int64_t largestPaddedOrder = 8;
  int64_t mostPaddedElements = 512;   // In any tensor of a step, leaving out the axes of a batch.
  int64_t mostUnpaddedNodes = 2;      // In a step, that need their operands without padding.
  int64_t mostVersionedNodes = 1200;  // In all the versions of a group of loops.

  // ---- Loops ----

  /// Less work than this, in operations on vectors, is cheaper to do in vain than a mispredicted jump.
  double leastBranchWork = 24;
  /// A tape known to be no larger than this is not worth the code of a replay.
  int64_t negligibleTapeBytes = 4096;
  /// The most that a chunk of batched steps holds.
  struct Chunk {
    int64_t bytes;
    int64_t steps;
  };
  Chunk chunk = {512 << 10, 256};
  int64_t mostSpeculatedSteps = 64;  // In a chunk whose loop may break.
  int64_t fewestBatchedSteps = 8;
  double smallestBatchedMatrix = 64;  // Products with less stay in registers.
  int64_t enoughProductRows = 128;    // A product with this many is efficient as it is.
  /// Below these a product reads its invariant operand where it lies.
  double fewestPackedColumns = 8;
  double fewestPackedElements = 512;
  /// Beyond this a second copy costs more in memory than it saves in time.
  double mostPackedBytes = 16 << 20;

  // ---- Changing a few rows of the state ----

  /// Rows of a stored tensor of at least so many bytes are written in place, with a log if need be. A smaller
  /// one is cheaper to copy.
  int64_t largeStateBytes = 4096;
  /// The gradient of a table of at least so many bytes may be kept as the rows that were looked up,
  int64_t sparseTableBytes = 256 << 10;
  /// if those are fewer than the table has room for when each counts so many times, and so many bytes more
  /// for sorting it.
  int64_t sparseRowCopies = 16;
  int64_t sparseSortBytes = 512;

  // ---- Scheduling ----

  /// Beyond this, a kernel spills its registers and takes long to compile.
  int maxFusedNodes = 96;
  /// A tensor of constant shape with at most this many elements is meant for registers, as a vector for each
  /// row.
  int64_t maxRegisterElements = 64;
  /// A sweep of no more positions may become straight-line code, which can keep its tensors in registers.
  int64_t maxUnrolledPositions = 1024;
  /// A float sum of more terms in one lane is taken in blocks of this many, whose sums are added up in f64.
  int64_t sumBlock = 32;

  // ---- Scheduling for a CPU ----

  /// A tensor with at most this many bytes may lie on the stack.
  int64_t maxLocalBytes = 2048;
  /// The caller's thread may have a small stack. Once an entry has this much on it, it uses the workspace.
  int64_t maxStackBytes = 96 << 10;
  /// A small reduction that takes more operations on registers than this keeps its outermost loop.
  double maxUnrolledReduction = 150;
  /// Less work than this is never worth a thread.
  int64_t minSharedWork = 1 << 16;
  /// Threads share a vector axis in pieces of at least this many elements, so that they write different
  /// lines. It is a power of two.
  int64_t minSharedElements = 64;
  /// A tile whose rows are no longer than this runs its vectors across them.
  int64_t longestThinRow = 8;
  /// An operand that is read across its rows is transposed in square blocks with so many bytes to a side,
  int64_t transposedSideBytes = 256;
  /// unless it is known to be thinner than this.
  double minTransposedSide = 8;
  /// If those blocks fill so many bytes, they are written past the caches.
  int64_t minStreamedBytes = 8 << 20;
  /// Inside a loop, a sweep of no more positions is not worth a call.
  int64_t maxInlinePositions = 2048;
  /// Clang's time grows faster than the length of a function, so past this much code sweeps become kernels.
  int maxInlineCode = 1500;
  int maxInlineCodeInLoop = 8000;

  // ---- Scheduling for a GPU ----

  /// The most work in a step of a loop that one thread runs, or one block, and in a block's task of a tile.
  /// These follow from a launch costing a few microseconds, and are not tuned.
  int64_t mostThreadWork = 2048;
  int64_t mostBlockWork = 1 << 17;
  int64_t mostTaskWork = 1 << 22;
  int64_t workPerLaunch = 1 << 12;
  /// Each row of a batch of recurrences gets a thread, if its step has no more work and carries no more.
  int64_t mostRowWork = 8192;
  int64_t mostRowElements = 192;
  /// But where a lone row would get a block, so does each of fewer rows than this.
  int64_t fewestThreadRows = 1024;
  /// Products with larger weights are first taken out of the loop, and gain from cuBLAS if rows are many.
  int64_t mostRowWeightBytes = 4096;
  /// A thread of a block may keep so much of a loop's weights in its registers, and loads so many of the
  /// others at once.
  int64_t mostHeldBytes = 384;
  int64_t loadsInFlight = 16;
  /// One block runs a sweep of no more positions, and takes them one by one.
  int64_t mostSmallPositions = 1024;
  /// A thread is worth having for this many terms of a reduction.
  int64_t termsPerThread = 16;
  /// A whole block shares each of several rows that are this long.
  double longRow = 2048;
  /// A scatter of no more positions that may collide is left to one thread.
  int64_t mostSerialScatter = 124;
  /// One of more than this is shared between blocks. They sum private copies of a target that is no larger
  /// than that, one for each so many positions.
  int64_t mostScannedScatter = 256;
  int64_t mostPrivateElements = 512;
  int64_t positionsPerCopy = 512;
  /// One thread adds up at most so many of a scatter's sorted terms. It is at least 2.
  int64_t longestSummedRun = 128;
  /// A block sorts or merges so many elements at a time: at most `kn::kSortTile`.
  int64_t sortTile = 2304;
  /// A running sum is cut between blocks, into parts of at least so many elements.
  int64_t shortestScanPart = 2048;
  /// Rows that would give fewer blocks than this are cut up, if they are long.
  int64_t fewestBlocks = 132;
  int64_t mostRoutineBlocks = 4096;
  /// A product of no more terms is left to a generated kernel rather than to cuBLAS,
  int64_t mostSmallTerms = 1 << 20;
  /// and so is one whose smaller operand is no larger than this, since it is bound by memory.
  int64_t mostThinElements = 1024;
  /// cuBLAS needs a wide copy of a narrow matrix, so against so few rows that is read by a sum.
  int64_t mostSummedRows = 8;
  /// A larger matrix is factored or solved with by NVIDIA's libraries, which take one matrix at a time.
  int64_t mostBlockMatrixElements = 128 * 128;
  /// So it must have this many elements for each matrix of its batch that would get a multiprocessor.
  int64_t elementsPerLibraryCall = 2048;
  int64_t mostConcurrentMatrices = 132;
  /// cuFFT takes longer lines, and more points in all.
  int64_t longestBlockTransform = 2048;
  int64_t mostBlockTransformPoints = 1 << 16;

  // ---- Printing ----

  /// A constant with more elements is data. Only straight-line code could fold it.
  int64_t mostSpelledElements = 1024;
  /// So many kernels that differ in constants share one function, if that takes no more parameters than this.
  int64_t fewestMergedVariants = 4;
  int64_t mostVaryingConstants = 16;
  /// A longer function of the host becomes a script. Clang takes as long over a launch as over many
  /// statements.
  int64_t mostStatementsInFunction = 10'000;
  int64_t statementsPerLaunch = 50;
  int64_t mostStatementsInStep = 1000;
  /// Two steps of a script become one if they come together so often.
  int64_t fewestRepeats = 12;

  /// Those of the routines that generated code calls.
  kn::Thresholds routines;
};

}  // namespace kiln
