#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <vector>

#include "codegen_templates/cpu/float_mode.h"
#include "tests/templates/support.h"

namespace kn::test {
namespace {

bool runsEachTaskOnce(Team team, i64 tasks) {
  std::vector<std::atomic<int>> runs(tasks);
  parallelFor(team, tasks,
              [&](i64 task, int worker) { runs[task] += worker < minimum(team.workers, tasks) ? 1 : 2; });
  return std::all_of(runs.begin(), runs.end(), [](int count) { return count == 1; });
}

/// Calls `f` on a thread of the pool, by making the caller wait for one.
template <class F>
void onAWorker(Team team, F f) {
  std::atomic<bool> done = false;
  parallelFor(team, 2, [&](i64, int worker) {
    if (worker != 0) {
      f();
      done = true;
    }
    while (!done) usleep(100);
  });
}

template <class F>
bool holdsInAChild(F f) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(f() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

bool flushesSubnormals() {
  const volatile f64 tiny = 1e-300;
  const volatile f64 product = tiny * 1e-10;
  return std::bit_cast<u64>(f64{product}) == 0;
}

TEST(ThreadPool, RunsEachTaskOnce) {
  Workers workers;
  Random random;
  for (int i = 0; i < 2000; ++i)
    ASSERT_TRUE(runsEachTaskOnce(workers.team(random.between(1, 5)), random.between(0, 20)));
  EXPECT_TRUE(runsEachTaskOnce(workers.team(3), 100003));
  EXPECT_TRUE(runsEachTaskOnce(Team{}, 5));
}

TEST(ThreadPool, RangesCoverTheExtentInGrains) {
  Workers workers;
  for (const i64 extent : {0L, 1L, 17L, 1000L, (1L << 40) + 5}) {
    std::atomic<i64> covered = 0;
    parallelRange(workers.team(3), extent, 16, 1 << 30, [&](i64 begin, i64 end) {
      EXPECT_TRUE(begin % 16 == 0 && begin < end && end <= extent);
      covered += end - begin;
    });
    EXPECT_EQ(covered, extent);
  }
}

TEST(ThreadPool, LittleWorkStartsNoThread) {
  Workers workers;
  parallelRange(workers.team(4), 100, 1, 1, [](i64, i64) {});
  EXPECT_EQ(workers.team(4).pool->threadCount, 0);
}

TEST(ThreadPool, SleepersAreWoken) {
  Workers workers;
  std::atomic<int> calls = 0;
  for (int i = 0; i < 3; ++i) {
    onAWorker(workers.team(2), [&] { ++calls; });
    usleep(20000);
  }
  EXPECT_GE(calls, 3);
}

TEST(ThreadPool, WorkersBlockSignals) {
  Workers workers;
  onAWorker(workers.team(2), [] {
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    EXPECT_TRUE(sigismember(&blocked, SIGINT));
  });
}

TEST(ThreadPool, WorkersShareTheCallersFloatMode) {
  for (const bool flushes : {false, true}) {
    const FloatMode host(!flushes);
    const FloatMode call(flushes);
    Workers workers;
    onAWorker(workers.team(2), [=] { EXPECT_EQ(flushesSubnormals(), flushes); });
  }
  EXPECT_FALSE(flushesSubnormals());
}

TEST(ThreadPool, SurvivesFork) {
  Workers workers;
  const Team team = workers.team(3);
  ASSERT_TRUE(runsEachTaskOnce(team, 50));
  EXPECT_TRUE(holdsInAChild([&] {
    closePool(*team.pool);
    return true;
  }));
  EXPECT_TRUE(holdsInAChild([&] {
    const bool ran = runsEachTaskOnce(team, 50);
    onAWorker(team, [] {});
    closePool(*team.pool);
    return ran;
  }));
  EXPECT_TRUE(runsEachTaskOnce(team, 50));
}

TEST(ThreadPool, MakesDoWithoutThreads) {
  EXPECT_TRUE(holdsInAChild([] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, size_t{1} << 60U);
    pthread_setattr_default_np(&impossible);
    Workers workers;
    return runsEachTaskOnce(workers.team(4), 50) && workers.team(4).pool->threadCount == 0;
  }));
}

}  // namespace
}  // namespace kn::test
