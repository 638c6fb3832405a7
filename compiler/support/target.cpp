#include "compiler/support/target.h"

namespace kiln {

/// These follow from a launch costing a few microseconds and a GPU having about a hundred multiprocessors.
/// The counts of rows and parts are the best of a few that were timed on an H100.
Target Target::cuda() {
  Target target{TargetKind::Cuda};
  Thresholds& thresholds = target.thresholds;
  // Each chunk of steps costs launches, so it is as long as the budget allows.
  thresholds.chunk = {16 << 20, 1 << 24};
  // Each tile of a loop's rows is a block, which reads all the weights at every step.
  thresholds.mostLoopParts = 1024;
  thresholds.loopPartialBytes = 64 << 20;
  thresholds.largestWeightBytes = 128 << 10;
  thresholds.tilesForCache = false;
  // A block takes a step's rows one after another, so it gets no more than give each thread an element.
  thresholds.fewestLoopRows = 2;
  thresholds.fewestCarriedElements = 256;
  thresholds.ampleCarriedElements = 256;
  // Each part of a parallel sum is a block too.
  thresholds.mostParts = 512;
  thresholds.partialBytes = 8 << 20;
  thresholds.threadWork = 1 << 14;
  return target;
}

}  // namespace kiln
