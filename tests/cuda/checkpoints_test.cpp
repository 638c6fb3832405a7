// The host keeps the books of a checkpointed loop, so it never waits to learn what to launch.

#include "tests/cuda/like_cpu.h"

namespace kiln {
namespace {

class GpuCheckpoints : public GpuFixture {
 protected:
  /// How often a call runs a segment of its first loop, forward or backward, or nothing if it cannot fit.
  static std::optional<int64_t> segmentsOf(const runtime::Library& library, int64_t steps, uint64_t budget) {
    const kiln_descriptor& model = library.descriptor();
    const kiln_options options = {.size = sizeof options, .memory_budget = budget};
    std::vector<kiln_loop_report> loops(model.entries->loop_count);
    kiln_memory_report report = {.size = sizeof report, .loops = loops.data()};
    if (model.functions->plan_memory(&model, model.entries, &options, &steps, &report) != KILN_OK)
      return std::nullopt;
    const kiln_loop_report& loop = loops[0];
    return (loop.forward_steps + loop.steps) / loop.segment_steps;
  }
};

TEST_F(GpuCheckpoints, AGradientWaitsOnceAndLaunchesLittleUnderAnyBudget) {
  for (const char* name : {"garch_grad", "hmm_grad", "ode_grad"}) {
    const TwinModels models(benchmarkModel(name));
    int budgetsTried = 0;
    for (const uint64_t budget : {1U << 30, 1U << 20, 64U << 10, 16U << 10, 4U << 10}) {
      SCOPED_TRACE(testing::Message() << name << " in " << budget << " bytes");
      constexpr int64_t kSteps = 5000, kAroundTheLoops = 5;
      const std::optional<int64_t> segments = segmentsOf(models.forGpus(), kSteps, budget);
      if (!segments) continue;
      const GpuLog log = dryRun(models.forGpus(), {{"T", kSteps}}, {.memory_budget = budget});
      EXPECT_EQ(log.waits(), 1) << log;
      EXPECT_LE(log.launches().size(), 4 * *segments + kAroundTheLoops) << log;
      ++budgetsTried;
    }
    EXPECT_GE(budgetsTried, 4);
  }
}

TEST_F(GpuCheckpoints, ARecurrenceWithWeightsWaitsOnce) {
  const runtime::Library library = buildForGpus(benchmarkModel("lstm_grad"));
  for (const uint64_t budget : {1U << 30, 8U << 20})
    EXPECT_LE(dryRun(library, {{"T", 200}, {"B", 32}}, {.memory_budget = budget}).waits(), 2);
}

TEST_F(GpuCheckpoints, EveryScheduleGivesTheGradient) {
  const TwinModels models(R"(dim T
    export fn f(xs: f64[T], a: f64[3]) -> (cost, d_a) {
      h, cost = a, 0.0
      for x in xs {
        h = sin(flip(h, 0) * a + x)
        cost += exp(h[0])
      }
      return cost, grad(cost, a)
    })");
  for (const int64_t steps : {0, 1, 150}) {
    for (const uint64_t budget : {0, 3000, 1400}) models.expectAlike({{"T", steps}}, budget);
  }
}

TEST_F(GpuCheckpoints, OtherSpellingsWaitOnlyForTheirData) {
  struct Case {
    const char* loops;
    const char* derivative;
    int64_t waits;
  };
  const Case cases[] = {
      // An inner loop that is one kernel, and one that the host runs.
      {"for x in xs checkpoint(slots=3) { for y in xs checkpoint(slots=2) { h = sin(h * y + x) } }",
       "grad(sum(h), a)", 1},
      {"for x in xs checkpoint(every=4) { for y in xs[:3] checkpoint(every=2) { h = sin(h * y + x + "
       "mean(cos(h[0] * big))) } }",
       "grad(sum(h), a)", 1},
      // The tape is read from inside another loop.
      {"for x in xs checkpoint(slots=3) { h = sin(h * a + x) }", "jacobian(h[:9] * h[0], a)", 1},
      {"for i in range(n) checkpoint(slots=3) { h = sin(h * a + xs[i]) }", "grad(sum(h), a)", 1},
      // The count is fetched once.
      {"for i in range(counts[0]) checkpoint(slots=3) { h = sin(h * a + xs[i]) }", "grad(sum(h), a)", 2},
  };
  for (const Case& it : cases) {
    SCOPED_TRACE(it.loops);
    const TwinModels models(fmt::format(R"(dim T, N
      export fn f(xs: f64[T], a: f64[12], big: f64[N], n: i64, counts: i64[2]) -> (d_a) {{
        h = a
        {}
        return {}
      }})",
                                        it.loops, it.derivative));
    models.expectAlike({{"T", 9}, {"N", 5}});
    for (const int64_t size : {5, 1 << 20}) {
      const GpuLog log = dryRun(models.forGpus(), {{"T", 50}, {"N", size}});
      EXPECT_LE(log.waits(), it.waits) << log;
    }
  }
}

TEST_F(GpuCheckpoints, BranchesOnPositionsAndArgumentsNeedNoWait) {
  const TwinModels models(R"(dim N
    export fn f(x: f32[N], every: i64) -> (y) {
      assert every >= 0, "negative"
      y = x
      for i in range(6) {
        if i % (every % 4 + 1) == 1 { y = sort(y) } else { y = cos(y) + flip(x, 0) }
        break if i > every + 2
      }
      return y[:20]
    })");
  models.expectAlike({{"N", 40}});
  EXPECT_EQ(dryRun(models.forGpus(), {{"N", 1 << 20}}).waits(), 1);
}

TEST_F(GpuCheckpoints, NorDoBranchesOnRemaindersInLongLoops) {
  const TwinModels models(R"(dim N, T
    export fn f(x: f32[N], every: i64, dim T) -> (y, d_x) {
      y = x
      for t in range(T) {
        y = sin(flip(y, 0) + 0.5)
        if (t + 1) % (every + 2) == 0 or t // 2 == 1 { y = y - mean(y) }
      }
      return y[:20], grad(sum(y * y), x)[:20]
    })");
  models.expectAlike({{"N", 40}, {"T", 20}});
  EXPECT_EQ(dryRun(models.forGpus(), {{"N", 1 << 20}, {"T", 20}}).waits(), 1);
}

}  // namespace
}  // namespace kiln
