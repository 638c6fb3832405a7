#include "runtime/training/shuffle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <vector>

namespace kiln::runtime {
namespace {

std::vector<int64_t> order(uint64_t seed, int64_t epoch, int64_t count) {
  std::vector<int64_t> examples(count);
  for (int64_t position = 0; position < count; ++position)
    examples[position] = Shuffle(seed, epoch).pick(position, count);
  return examples;
}

TEST(Shuffle, TakesEachExampleOnce) {
  for (const int64_t count : {1, 2, 3, 15, 16, 17, 1000, 4097}) {
    std::vector<int64_t> examples = order(7, 0, count);
    std::ranges::sort(examples);
    for (int64_t i = 0; i < count; ++i) ASSERT_EQ(examples[i], i) << count;
  }
}

TEST(Shuffle, DependsOnTheSeedAndTheEpoch) {
  EXPECT_NE(order(0, 0, 50), order(0, 1, 50));
  EXPECT_NE(order(0, 1, 50), order(1, 0, 50));
}

TEST(Shuffle, PutsEachExampleFirstEquallyOften) {
  std::vector<int> firsts(10);
  for (int epoch = 0; epoch < 10'000; ++epoch) ++firsts[Shuffle(3, epoch).pick(0, 10)];
  for (const int count : firsts) EXPECT_NEAR(count, 1000, 120);
}

}  // namespace
}  // namespace kiln::runtime
