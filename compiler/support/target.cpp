#include "compiler/support/target.h"

namespace kiln {

/// These follow from a launch costing a few microseconds and a GPU having about a hundred multiprocessors.
Target Target::cuda() {
  Target target{TargetKind::Cuda};
  Thresholds& thresholds = target.thresholds;
  // Each chunk of steps costs launches, so it is as long as the budget allows.
  thresholds.chunk = {16 << 20, 1 << 24};
  thresholds.tilesForCache = false;
  // Each part of a batched loop over examples is a block, which reads all the weights.
  thresholds.mostLoopParts = 1024;
  thresholds.loopPartialBytes = 64 << 20;
  thresholds.largestWeightBytes = 128 << 10;
  thresholds.fewestLoopRows = 2;
  // Each part of a parallel sum is a block too, and each multiprocessor gets as many as the others.
  thresholds.fewestParts = thresholds.partMultiple = thresholds.fewestBlocks;
  thresholds.mostParts = 4 * thresholds.fewestBlocks;
  thresholds.partialBytes = 16 << 20;
  thresholds.partialQuotas = 4;
  thresholds.threadWork = 1 << 14;
  // A launch holds about three operations, and a block does this in a third of its time.
  thresholds.workPerLaunch = 1 << 14;
  return target;
}

}  // namespace kiln
