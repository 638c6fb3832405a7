#pragma once

#include <vector>

#include "runtime/include/kiln/abi.h"

namespace kiln::report {

/// A forward run of a checkpointed loop, after which the steps from `stored` to `end` are reversed.
struct Replay {
  int64_t begin;
  int64_t stored;
  int64_t end;
  int64_t stepsBefore;             ///< The forward steps of all earlier runs.
  std::vector<int64_t> snapshots;  ///< The steps at which it takes new ones.
};

/// The runs of a loop's schedule, the first sweep first. Of a long schedule it gives about `most`, spread
/// evenly over its time, and the longest; of one with millions of segments, none.
std::vector<Replay> replaysOf(const kiln_loop_report& loop, int64_t most);

}  // namespace kiln::report
