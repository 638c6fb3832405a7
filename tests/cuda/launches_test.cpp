// Small kernels share launches, and a call that writes its state waits only at its end.

#include "compiler/driver/inspection.h"
#include "tests/cuda/like_cpu.h"

namespace kiln {
namespace {

using testing::Each;
using testing::HasSubstr;

using GpuLaunches = GpuFixture;

TEST_F(GpuLaunches, ATrainingStepHasFewKernelsAndOneWait) {
  const runtime::Library library = buildForGpus(benchmarkModel("mlp_train"));
  const auto never = [](void*) -> int32_t { return 0; };
  for (const kiln_options& options : {kiln_options{}, kiln_options{.interrupt = never}}) {
    const GpuLog log = dryRun(library, {{"B", 128}}, options);
    EXPECT_LE(log.launches().size(), 14) << log;
    EXPECT_EQ(log.waits(), 1) << log;
  }
  // Merging leaves a large batch all its blocks.
  const GpuLog large = dryRun(library, {{"B", 1 << 15}});
  EXPECT_LE(large.launches().size(), 15) << large;
  EXPECT_GE(large.mostBlocks(), 1 << 14);
}

TEST_F(GpuLaunches, MergedTrainingStepsMatchTheCpu) {
  const TwinModels models(R"(dim B
    fc1 = Dense(40, 36)
    fc2 = Dense(36, 10)
    export fn train(x: f32[B, 40], labels: i64[B]) -> (cost: f32) {
      cost = cross_entropy(fc2(tanh(fc1(x))), labels)
      minimize cost with adam(lr=1e-3)
      return cost
    })");
  for (const int64_t batch : {0, 3, 70}) models.expectAlike({{"B", batch}});
}

TEST_F(GpuLaunches, IndependentSweepsAndTheirTotalsShareOneLaunch) {
  const TwinModels models(R"(dim M, N
    export fn f(x: f32[M], y: f32[N]) -> (a, b, c) { return sin(x), mean(y * y) + sum(x[::2]) / 100, cos(y[::3]) })");
  for (const DimsByName& dims : {DimsByName{{"M", 0}, {"N", 1}}, {{"M", 3000}, {"N", 13000}}})
    models.expectAlike(dims);
  const GpuLog log = dryRun(models.forGpus(), {{"M", 1 << 26}, {"N", 1 << 22}});
  EXPECT_EQ(log.launches().size(), 1) << log;
}

TEST_F(GpuLaunches, MoreParamsThanOneKernelCanTakeAreAllUpdated) {
  const TwinModels models(R"(layers = [Dense(33, 33) for i in range(18)]
    export fn train(x: f32[2, 33]) -> (cost) {
      for dense in layers { x = x + tanh(dense(x)) / 4 }
      cost = mean(x * x)
      minimize cost with sgd(lr=0.1)
      return cost
    })");
  models.expectAlike({});
}

TEST_F(GpuLaunches, TheUpdatesOfLikeParamsShareTheirCode) {
  const auto squareRoots = [](int layers) {
    const std::string text = fmt::format(R"(layers = [Dense(64, 64) for i in range({})]
      export fn train(x: f32[2, 64]) -> (cost) {{
        for dense in layers {{ x = tanh(dense(x)) }}
        cost = mean(x * x)
        minimize cost with adam(lr=0.1)
        return cost
      }})",
                                         layers);
    const std::string code = Inspection({"model.kiln", text}, forStandIn()).code(Form::Cuda, "");
    int count = 0;
    for (size_t at = code.find("sqrt("); at != std::string::npos; at = code.find("sqrt(", at + 1)) ++count;
    return count;
  };
  EXPECT_GT(squareRoots(10), 0);
  EXPECT_LE(squareRoots(40), squareRoots(10) + 4);
}

TEST_F(GpuLaunches, AMergedKernelIsShownWithItsParts) {
  const Inspection inspection(
      {"model.kiln", "dim M, N\nexport fn f(x: f32[M], y: f32[N]) -> (a, b) { return sin(x), cos(y) }"},
      forStandIn());
  EXPECT_THAT(inspection.code(Form::Cuda, "kernel_1"), testing::AllOf(HasSubstr("sin("), HasSubstr("cos(")));
}

TEST_F(GpuLaunches, LargeTemporariesDoNotPileUp) {
  const runtime::Library library = buildForGpus(R"(dim N
    fn spread(x, k) {
      y = sin(x * k)
      return sum(y * flip(y, 0))
    }
    export fn f(x: f32[N]) -> (a, b, c, d) { return spread(x, 1), spread(x[1:], 2), spread(x[2:], 3), spread(x[3:], 4) })");
  EXPECT_EQ(dryRun(library, {{"N", 1 << 20}}, {.memory_budget = 5 << 20}).waits(), 1);
}

TEST_F(GpuLaunches, ALongTapeIsNoExcuseToRaiseTheLeastBudget) {
  constexpr int64_t kSide = 256, kGridBytes = kSide * kSide * sizeof(float);
  const runtime::Library library = buildForGpus(benchmarkModel("gray_scott_grad"));
  EXPECT_LE(dryRun(library, {{"H", kSide}, {"W", kSide}}, {.memory_budget = 16 * kGridBytes}).waits(), 2);
}

TEST_F(GpuLaunches, LargeCarriesChangePlacesRatherThanBeingCopied) {
  Thresholds launchingEachStep;
  launchingEachStep.mostBlockWork = launchingEachStep.workPerLaunch = 0;
  for (const char* step :
       {"u = sin(flip(u, 0) + t)", "old, u = u, sin(flip(u, 0) - old + t)",
        "older, old, u = old, u, sin(flip(u, 0) - flip(older, 0) * old + t)",
        "for i in range(3) { u = sin(flip(u, 0) + t) }\nu, old = cos(flip(u, 0) * old), u"}) {
    SCOPED_TRACE(step);
    const TwinModels models(fmt::format(R"(dim T, N
      export fn f(x: f32[N], ts: f32[T]) -> (u, rest) {{
        older, old, u = x * 3, x * 2, x
        for t in ts {{
          {}
        }}
        return u, old + older
      }})",
                                        step),
                            launchingEachStep);
    for (const int64_t steps : {0, 1, 6, 7}) models.expectAlike({{"T", steps}, {"N", 21}});
    const auto copies = [&](int64_t steps) {
      const auto isCopy = [](const GpuRequest& launch) { return launch.name.ends_with("copy"); };
      return std::ranges::count_if(dryRun(models.forGpus(), {{"T", steps}, {"N", 1 << 20}}).launches(),
                                   isCopy);
    };
    // An inner loop of three steps copies in its last.
    EXPECT_LE(copies(24) - copies(12), *step == 'f' ? 2 * 12 : 0);
  }
}

class GpuCommits : public GpuFixture {
 protected:
  /// The model has a `w` of ones, which a call with `at` below 4 changes, and any other must leave alone.
  static void expectAtomic(const std::string& text, int64_t waits) {
    const runtime::Library library = buildForGpus(text);
    const Model model(library);
    const std::vector<float> x = {2, 2, 2, 2};
    float y = 0;
    for (const int64_t at : {4, -9, 1}) {
      EXPECT_THAT(model.state<float>("w", kElements), Each(1));
      EXPECT_THAT(model.state<int64_t>("calls"), Each(0));
      EXPECT_EQ(model.call({}, {x.data(), &at}, {&y}), at == 1 ? KILN_OK : KILN_CHECK_FAILED);
      if (at != 1) EXPECT_THAT(model.error(), HasSubstr("out of range"));
    }
    EXPECT_THAT(model.state<float>("w", kElements), testing::Not(Each(1)));
    EXPECT_THAT(model.state<int64_t>("calls"), Each(1));
    EXPECT_LE(dryRun(library).waits(), waits);
  }

  static std::string modelThat(const std::string& updates, const std::string& devices = "") {
    return fmt::format(R"({}
      state w: f32[104, 104] = 1 {}
      state calls: i64
      export fn f(x: f32[4], at: i64[1]) -> (y) {{
        update calls += 1
        y = x[at[0]]
        {}
        return y
      }})",
                       devices, devices.empty() ? "" : "on right", updates);
  }

  static constexpr size_t kElements = size_t{104} * 104;
};

TEST_F(GpuCommits, KernelsSeeAFailedCheckForThemselves) {
  expectAtomic(modelThat("update w = w * 3 + y"), 1);
  expectAtomic(modelThat("update w[5] = y + 7"), 1);
  expectAtomic(modelThat("for i in range(3) { update w = w + w.mT + y }"), 1);
}

TEST_F(GpuCommits, TheHostWaitsIfALibraryWritesTheState) {
  expectAtomic(modelThat("a = reshape(sin(arange(104 * 104) * y), [104, 104])\nupdate w = a @ a"), 2);
}

TEST_F(GpuCommits, TheHostWaitsForACheckOnAnotherDevice) {
  expectAtomic(modelThat("update w = w * 3", "device left, right"), 4);
}

TEST_F(GpuCommits, ALongCallCanBeInterruptedUntilItsKernelsEnd) {
  const runtime::Library library = buildForGpus(R"(dim T
    state h: f32
    export fn f(dim T) -> (y) {
      y = h
      for i in range(T) { y = cos(y) }
      update h = y
      return y
    })");
  const auto never = [](void*) -> int32_t { return 0; };
  const GpuLog log = dryRun(library, {{"T", int64_t{1} << 32}}, {.interrupt = never});
  const auto wait = std::ranges::find(log.requests, GpuRequest::Kind::Wait, &GpuRequest::kind);
  EXPECT_NE(std::ranges::find(wait, log.requests.end(), GpuRequest::Kind::Launch, &GpuRequest::kind),
            log.requests.end())
      << log;
  EXPECT_EQ(dryRun(library, {{"T", 100}}, {.interrupt = never}).waits(), 1);
  EXPECT_EQ(dryRun(library, {{"T", int64_t{1} << 32}}).waits(), 1);
}

}  // namespace
}  // namespace kiln
