#pragma once

#include "compiler/ir/walk.h"
#include "compiler/schedule/fusion/fusion.h"

namespace kiln::schedule {

/// The value that holds the elements of `value`, seen through free nodes and reshapes that copy nothing.
ir::Value* homeOf(ir::Value* value);

/// A region as the steps that fusion will make of it, with the values that they leave in the workspace.
struct Timeline {
  struct Stored {
    ir::Value* value;
    double bytes;  // None for a result of the region, which lies elsewhere.
    int made;
    bool isCompared;         // With another float, so that it must not change in its last bits.
    std::vector<int> reads;  // The later steps that read it, in order. There is at least one.
  };

  std::vector<Step> steps;
  std::vector<Stored> stored;  // In the order in which they are made.

  /// Bytes are counted as if each dim were `dim`.
  static Timeline of(const ir::Region& region, double dim, const Thresholds& thresholds);
};

}  // namespace kiln::schedule
