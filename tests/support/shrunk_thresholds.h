#pragma once

#include "compiler/support/thresholds.h"

namespace kiln {

/// Sends programs of a few dozen elements down the paths that passes and schedules have for large ones.
inline constexpr Thresholds kShrunkPasses = {
    .mostProductTerms = 4,
    .mostOuterProducts = 1,
    .largestTriangle = 1,
    .largestPivoted = 1,
    .threadWork = 16,
    .mostParts = 3,
    .partialBytes = 2048,
    .mostLoopParts = 3,
    .loopPartialBytes = 4096,
    .largestSumBytes = 1024,
    .tileBytes = 256,
    .fewestRows = 2,
    .fewKept = 8,
    .largestSharedBytes = 4096,
    .reuse = 2,
    .largestWeightBytes = 8192,
    .weightBytesPerRow = 256,
    .fewestLoopRows = 2,
    .fewestCarriedElements = 2,
    .fewestMappedRows = 2,
    .mostMappedRows = 4,
    .fewestScalarRows = 3,
    .leastMapGain = 0,
    .leastGrowth = 2,
    .largestUntiledBytes = 64,
    .leastReplayedBytes = 64,
    .largestPaddedOrder = 4,
    .mostUnpaddedNodes = 100,
    .leastBranchWork = 2,
    .negligibleTapeBytes = 0,
    .chunk = {2048, 3},
    .mostSpeculatedSteps = 2,
    .fewestBatchedSteps = 2,
    .smallestBatchedMatrix = 2,
    .enoughProductRows = 32,
    .fewestPackedColumns = 2,
    .fewestPackedElements = 4,
    .mostPackedBytes = 8192,
    .maxFusedNodes = 6,
    .maxRegisterElements = 4,
    .maxUnrolledPositions = 8,
    .sumBlock = 2,
    .maxLocalBytes = 64,
    .maxStackBytes = 256,
    .maxUnrolledReduction = 8,
    .minSharedWork = 16,
    .minSharedElements = 2,
    .maxInlinePositions = 4,
    .maxInlineCode = 40,
    .maxInlineCodeInLoop = 80,
    .mostThreadWork = 16,
    .mostBlockWork = 256,
    .mostTaskWork = 1024,
    .workPerLaunch = 16,
    .mostSmallPositions = 4,
    .termsPerThread = 2,
    .longRow = 8,
    .mostSerialScatter = 2,
    .mostRoutineBlocks = 2,
    .mostSmallTerms = 8,
    .mostThinElements = 2,
};

inline constexpr kn::Thresholds kShrunkRoutines = {
    .workPerWorker = 8,
    .multiplicationsPerWorker = 32,
    .maxDepth = 5,
    .dotBytes = 128,
    .minPackingBytes = 512,
    .maxPackingBytes = 1024,
    .compactBytes = 128,
    .maxUnpackedRows = 2,
    .maxWellSpreadRows = 4,
    .maxUnpackedStrip = 2,
    .rowsPerWorker = 4,
    .maxPartialProductBytes = 128,
    .maxPartialProducts = 3,
    .minPartialProductDepth = 4,
    .convQuota = 2048,
    .minConvQuota = 1024,
    .blockPixels = 16,
    .fewBlockRows = 4,
    .depthwiseBytes = 512,
    .bandOutputs = 2,
    .maxFilterParts = 2,
    .minWinogradChannels = 2,
    .minWinogradPixels = 4,
    .winogradBlockColumns = 2,
    .winogradInputBytes = 1024,
    .leafOrder = 2,
    .solveColumns = 8,
};

/// Both. Its routines are not prebuilt, so each library takes some seconds longer.
inline constexpr Thresholds kShrunk = [] {
  Thresholds all = kShrunkPasses;
  all.routines = kShrunkRoutines;
  return all;
}();

}  // namespace kiln
