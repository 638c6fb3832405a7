#pragma once

#include "compiler/schedule/replays/timeline.h"

namespace kiln::schedule {

/// Consecutive steps whose values wait a long time for their last readers, and could be made again instead.
struct Stretch {
  int begin;
  int end;
  int replayAt;        // The first step that reads a dropped value after the wait.
  ir::Values dropped;  // No step from `end` up to `replayAt` reads them.
  ir::ValueSet kept;   // Its other values that outlast it, or that cannot be made again.
};

/// Cuts the steps before each peak of live memory into stretches, so that the values which cross the cuts and
/// those of one stretch take the least memory together. For n equal layers, that is about √n stretches (Chen,
/// Xu, Zhang and Guestrin, 2016). A peak is left alone unless that would save `leastBytes`.
std::vector<Stretch> chooseStretches(const Timeline& timeline, double leastBytes);

}  // namespace kiln::schedule
