#include <gtest/gtest.h>

#include <vector>

#include "codegen_templates/common/checkpoint_schedule.h"

namespace kn {
namespace {

constexpr i64 kMostSegments = 150;
constexpr i64 kMostSlots = 12;

/// The fewest segments passed over in reversing [slots][segments], by trying every place for the next
/// snapshot.
std::vector<std::vector<i64>> fewestPasses() {
  std::vector fewest(kMostSlots + 1, std::vector<i64>(kMostSegments + 1));
  for (i64 slots = 1; slots <= kMostSlots; ++slots) {
    for (i64 segments = 2; segments <= kMostSegments; ++segments) {
      i64& best = fewest[slots][segments] = segments * (segments - 1) / 2;
      for (i64 next = 1; next < segments && slots > 1; ++next)
        best = minimum(best, next + fewest[slots][next] + fewest[slots - 1][segments - next]);
    }
  }
  return fewest;
}

i64 passesOfSchedule(i64 segments, i64 slots) {
  const i64 next = snapshotDistance(segments, slots);
  if (next == segments) return segments * (segments - 1) / 2;
  return next + passesOfSchedule(next, slots) + passesOfSchedule(segments - next, slots - 1);
}

TEST(Schedule, MatchesADynamicProgram) {
  const auto fewest = fewestPasses();
  for (i64 slots = 1; slots <= kMostSlots; ++slots) {
    for (i64 segments = 1; segments <= kMostSegments; ++segments) {
      ASSERT_EQ(passesOfSchedule(segments, slots), fewest[slots][segments]) << segments << " in " << slots;
      ASSERT_EQ(forwardSteps(segments, 1, slots), fewest[slots][segments] + segments);
    }
  }
}

TEST(Schedule, WithoutAKnownEndKeepsEachSegmentAndSomePlacesInReserve) {
  EXPECT_EQ(snapshotDistance(kUnboundedSteps, binomial::kReservedSlots + 1), 1);
  EXPECT_EQ(snapshotDistance(kUnboundedSteps, binomial::kReservedSlots), kUnboundedSteps);
}

TEST(Schedule, TheLastSegmentRunsOnce) {
  EXPECT_EQ(forwardSteps(0, 1, 0), 0);
  EXPECT_EQ(forwardSteps(10, 10, 0), 10);
  EXPECT_EQ(forwardSteps(10, 4, 2), 18);
  EXPECT_EQ(forwardSteps(10, 4, 1), 22);
}

TEST(Schedule, HugeCountsSaturate) {
  constexpr i64 kLargest = __INT64_MAX__;
  EXPECT_EQ(forwardSteps(kLargest, 1, 1), kLargest);
  EXPECT_EQ(forwardSteps(kLargest, 1, 2), kLargest);
  EXPECT_EQ(forwardSteps(i64{1} << 60U, 1, kLargest), (i64{1} << 61U) - 1);
  EXPECT_EQ(snapshotDistance(kLargest, kLargest), 1);
}

}  // namespace
}  // namespace kn
