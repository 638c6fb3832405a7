#include "compiler/report/replays.h"

#include <algorithm>

#include "codegen_templates/common/checkpoint_schedule.h"

namespace kiln::report {

std::vector<Replay> replaysOf(const kiln_loop_report& loop, int64_t most) {
  constexpr int64_t kMostSegments = 1 << 20;
  if (loop.steps <= 0) return {};
  if (loop.snapshots == 0) return {{0, 0, loop.steps, 0}};
  const int64_t segment = loop.segment_steps;
  const int64_t segments = (loop.steps - 1) / segment + 1;
  if (segments > kMostSegments) return {};

  const int64_t resolution = loop.forward_steps / most;
  std::vector<Replay> replays;
  std::vector<int64_t> held = {0};  // The segments that snapshots stand at.
  int64_t stepsBefore = 0;
  for (int64_t end = segments; end > 0; --end) {
    while (held.back() >= end) held.pop_back();
    Replay replay{held.back() * segment, (end - 1) * segment, end == segments ? loop.steps : end * segment,
                  stepsBefore};
    if (replays.empty()) replay.snapshots.push_back(0);
    const auto nextSnapshot = [&] {
      return held.back() + kn::snapshotDistance(end - held.back(), loop.snapshots + 1 - std::ssize(held));
    };
    for (int64_t next = nextSnapshot(); next < end; next = nextSnapshot()) {
      held.push_back(next);
      const bool isApart =
          replay.snapshots.empty() || next * segment - replay.snapshots.back() >= loop.steps / most;
      if (isApart) replay.snapshots.push_back(next * segment);
    }
    stepsBefore += replay.end - replay.begin;
    if (replays.empty() || end == 1 || stepsBefore - replays.back().stepsBefore >= resolution)
      replays.push_back(std::move(replay));
  }
  return replays;
}

}  // namespace kiln::report
