#include "compiler/report/replays.h"

#include <gtest/gtest.h>

#include "codegen_templates/common/checkpoint_schedule.h"

namespace kiln::report {
namespace {

kiln_loop_report loopOf(int64_t steps, int64_t segment, int64_t snapshots) {
  return {"", KILN_SCHEDULE_BINOMIAL, steps, segment, snapshots, kn::forwardSteps(steps, segment, snapshots)};
}

TEST(Replays, AddUpToThePlannedStepsAndReverseEachOnce) {
  for (const kiln_loop_report& loop :
       {loopOf(101, 1, 1), loopOf(101, 1, 4), loopOf(101, 7, 3), loopOf(101, 7, 14)}) {
    int64_t forward = 0;
    int64_t reversedFrom = loop.steps;
    for (const Replay& replay : replaysOf(loop, 1'000'000)) {
      EXPECT_EQ(replay.stepsBefore, forward);
      EXPECT_EQ(replay.end, reversedFrom);
      forward += replay.end - replay.begin;
      reversedFrom = replay.stored;
    }
    EXPECT_EQ(forward, loop.forward_steps);
    EXPECT_EQ(reversedFrom, 0);
  }
}

TEST(Replays, OfALongScheduleAreThinnedButKeepItsEnds) {
  const std::vector<Replay> replays = replaysOf(loopOf(65530, 1, 12), 100);
  EXPECT_LE(replays.size(), 210);
  EXPECT_EQ(replays.front().end, 65530);
  EXPECT_EQ(replays.back().stored, 0);
}

}  // namespace
}  // namespace kiln::report
