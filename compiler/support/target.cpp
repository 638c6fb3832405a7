#include "compiler/support/target.h"

namespace kiln {

/// These follow from a launch costing a few microseconds and a GPU having about a hundred multiprocessors.
/// They are not tuned.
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
  // One block sorts, while all of them share a pass over a table.
  thresholds.sparseSortBytes = 4096;
  return target;
}

}  // namespace kiln
