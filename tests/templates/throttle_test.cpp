#include "codegen_templates/cpu/throttle.h"

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "tests/templates/support.h"

namespace kn::test {
namespace {

constexpr double kMillisecond = 1e6;

/// The milliseconds that a call takes with so many workers.
using Machine = std::function<double(int workers)>;

double scaling(int workers) { return 8.0 / workers; }
double congested(int workers) { return workers; }

/// How many calls ran with each number of workers.
std::map<int, int> simulate(Throttle& throttle, int calls, int wanted, const Machine& machine) {
  std::map<int, int> counts;
  for (int i = 0; i < calls; ++i) {
    const int workers = std::min(wanted, throttle.limit());
    ++counts[workers];
    throttle.record(wanted, throttle.wantsTime() ? static_cast<i64>(kMillisecond * machine(workers)) : 0);
  }
  return counts;
}

TEST(Throttle, KeepsWorkersThatPay) {
  Throttle throttle{};
  std::map<int, int> counts = simulate(throttle, 1000, 8, scaling);
  EXPECT_GE(counts[8], 980);
  EXPECT_EQ(counts[8] + counts[4], 1000);
}

TEST(Throttle, SoonFindsTheFastestNumber) {
  for (const int best : {1, 2, 8}) {
    Throttle throttle{};
    const auto machine = [&](int workers) { return 1.0 * best / workers + 1.0 * workers / best; };
    simulate(throttle, 30, 16, machine);
    EXPECT_GE(simulate(throttle, 1000, 16, machine)[best], 980) << best;
  }
}

TEST(Throttle, FollowsAMachineThatChanges) {
  Throttle throttle{};
  EXPECT_GE(simulate(throttle, 100, 4, congested)[1], 85);
  const auto closer = [](int workers) { return 1.0 / workers; };
  simulate(throttle, Throttle::kCallsBetweenTrials, 4, closer);
  EXPECT_GE(simulate(throttle, 100, 4, closer)[4], 95);
}

TEST(Throttle, SoonRecoversFromABusyStart) {
  Throttle throttle{};
  simulate(throttle, Throttle::kCallsPerRound, 2, [](int /*workers*/) { return 10.0; });
  EXPECT_GE(simulate(throttle, 40, 2, scaling)[2], 30);
}

TEST(Throttle, LiftsItsLimitForLargerCalls) {
  Throttle throttle{};
  simulate(throttle, 20, 2, congested);
  ASSERT_EQ(throttle.limit(), 1);
  EXPECT_GE(simulate(throttle, 20, 2, scaling)[2], 14);

  throttle = {};
  simulate(throttle, 20, 2, congested);
  throttle.restart();
  EXPECT_EQ(simulate(throttle, 20, 2, scaling)[2], 20);
}

TEST(Throttle, SpendsNoLongCallOnAnEarlyTrial) {
  Throttle throttle{};
  EXPECT_EQ(simulate(throttle, 100, 2, [](int workers) { return 1000.0 / workers; })[2], 100);
}

TEST(Throttle, IsSeldomMisledByCallsOfUnevenWork) {
  Throttle throttle{};
  std::mt19937 random(1);
  const auto uneven = [&](int workers) { return scaling(workers) * static_cast<double>(1 + random() % 8); };
  EXPECT_GE(simulate(throttle, 100'000, 2, uneven)[2], 93'000);
}

}  // namespace
}  // namespace kn::test
