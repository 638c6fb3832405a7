// Devices work side by side: neither waits for the other unless it needs the other's data.

#include <future>

#include "compiler/support/target.h"
#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_fixture.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Each network is a loop that the host runs, and whose end only data decides.
constexpr const char* kLoops = R"(device left, right
dim T
layer Net() {
  param w: f32[2000] = 0.5
  state calls: i64
  fn forward(x, steps) {
    update calls += 1
    h = x
    for i in range(steps) {
      h = h * w + 1
      break if h[0] < -1
    }
    return h
  }
}
a = Net() on left
b = Net() on right
)";

class GpuOverlap : public GpuFixture {
 protected:
  /// Only a loop of scalars is one kernel.
  static runtime::Library withHostLoops(const std::string& text) {
    Thresholds thresholds = Target::cuda().thresholds;
    thresholds.mostBlockWork = 1000;
    thresholds.workPerLaunch = 0;
    const ScratchFolder folder;
    CompiledModel({"model.kiln", text}, forStandIn(), thresholds).writeLibrary(folder / "libm.so");
    return runtime::Library(folder / "libm.so");
  }

  /// The loops, with the body of an entry that has `x`, `at` and `T`.
  static runtime::Library withLoops(const std::string& body) { return withHostLoops(textOf(body)); }

  static std::string textOf(const std::string& body) {
    return kLoops +
           ("export fn f(x: f32[2000], at: i64, dim T) -> (y: f32[2000], y2: f32[2000]) {\n" + body + "\n}");
  }

  kiln_status call(const Model& model, int64_t steps, int64_t at = 0) {
    return model.call({steps}, {x_.data(), &at}, {y_.data(), y2_.data()});
  }

  static int64_t workOn(const GpuLog& log, int device) {
    return std::ranges::count_if(log.requests, [&](const GpuRequest& request) {
      return request.device == device &&
             (request.kind == GpuRequest::Kind::Launch || request.kind == GpuRequest::Kind::Call);
    });
  }

  /// While either device takes no work at all, the other must get all of its own but the `last` operations.
  static void expectNeitherWaits(const std::function<kiln_status()>& call, int64_t least, int64_t last) {
    const ScratchFolder folder;
    const std::string path = folder / "log.jsonl";
    configure([&](kiln_standin_config& config) { config.log = path.c_str(); });
    ASSERT_EQ(call(), KILN_OK);
    const GpuLog whole = GpuLog::read(path);
    const auto queued = [] { return counters().launches + counters().products; };
    for (const int stalled : {0, 1}) {
      EXPECT_GE(workOn(whole, 1 - stalled), least) << whole;
      const int64_t expected = queued() + workOn(whole, 1 - stalled) - last;
      configure([&](kiln_standin_config& config) { config.stalled_devices = 1 << stalled; });
      std::future<kiln_status> status = std::async(std::launch::async, call);
      for (int tries = 0; tries < 20'000 && queued() < expected; ++tries)
        status.wait_for(std::chrono::milliseconds(1));
      EXPECT_GE(queued(), expected) << "while device " << stalled << " is stalled";
      configure([](kiln_standin_config& config) { config.stalled_devices = 0; });
      EXPECT_EQ(status.get(), KILN_OK);
    }
  }

  void expectAsOnACpu(const std::string& body, int64_t steps, uint64_t budget = 0) {
    ASSERT_EQ(call(Model(buildAndLoad(textOf(body))), steps), KILN_OK);
    const auto expected = std::pair(y_, y2_);
    const runtime::Library library = withLoops(body);
    for (const int threads : {0, 1}) {
      std::ranges::fill(y_, 0);
      std::ranges::fill(y2_, 0);
      const Model model(library, {.memory_budget = budget, .threads = threads});
      ASSERT_EQ(call(model, steps), KILN_OK) << model.error();
      EXPECT_THAT(y_, testing::Pointwise(testing::FloatNear(1e-4F), expected.first));
      EXPECT_THAT(y2_, testing::Pointwise(testing::FloatNear(1e-4F), expected.second));
    }
  }

  std::vector<float> x_ = wave(2000);
  std::vector<float> y_ = std::vector<float>(2000);
  std::vector<float> y2_ = std::vector<float>(2000);
};

TEST_F(GpuOverlap, TwoNetworksFillTheirQueuesIndependently) {
  configure([](kiln_standin_config& config) { config.dry_run = 1; });
  const Model model(
      buildForGpus(readContents("tests/cuda/two_networks.kiln"), {.defines = {{"C", "16"}, {"SIDE", "16"}}}));
  const int64_t batch = 8;
  std::vector<float> memory(batch * (768 + 2000) + 1);
  const void* arguments[] = {memory.data(), memory.data()};
  void* results[] = {&memory[batch * 768], &memory[batch * 1768], &memory.back()};
  expectNeitherWaits(
      [&] {
        return model.functions().call(model.handle, model.descriptor().entries + 1, &batch, arguments,
                                      results);
      },
      8, 4);
}

TEST_F(GpuOverlap, SoDoTwoLoopsThatWaitAtEachStep) {
  const Model model(withLoops("return a(x, T), b(2 * x + at, T)"));
  expectNeitherWaits([&] { return call(model, 8); }, 8, 2);
}

/// One loop is endless, so the call ends only if the other device gets to its bad index meanwhile.
TEST_F(GpuOverlap, ACopyHoldsBackNeitherItsTargetNorItsSource) {
  for (const char* body : {"z = exp(x * a.w)\nreturn a(z, T), b(x * (b.w + z)[at], 1)",
                           "return b(x, T) + a.w, a(x * a.w[at], 1)"}) {
    const Model model(withLoops(body));
    EXPECT_EQ(call(model, int64_t{1} << 40, -2001), KILN_CHECK_FAILED) << body;
  }
  expectAsOnACpu("z = exp(x * a.w)\nreturn a(z, T), b(z, T) + a.w", 3);
}

TEST_F(GpuOverlap, ALoopMaySpanBothDevices) {
  expectAsOnACpu(R"(h = x
    for i in range(T) {
      h = b(a(h, 1), 2)
      break if h[1] > 1.999
    }
    other = a.w
    if h[2] > 0 { other = a(other, 2) * b.w }
    return h, other)",
                 5);
}

TEST_F(GpuOverlap, EachDeviceReplaysItsOwnCheckpoints) {
  expectAsOnACpu(R"(h, g = x, x
    for i in range(T) { h = sin(h * a.w + 1) }
    for i in range(T) { g = cos(g * b.w) }
    da, db = grad(sum(h * g), a.w, b.w)
    return da, db)",
                 20, 128 << 10);
  EXPECT_LT(counters().bytes_peer_to_peer, 20 * x_.size() * sizeof(float)) << "a carry crosses at each step";
}

TEST_F(GpuOverlap, AFailedCheckOnOneStopsTheOtherAndChangesNothing) {
  for (const char* body : {"return a(x * a.w[at], 1), b(x, T)", "return a(x, T), b(x * b.w[at], 1)"}) {
    const Model model(withLoops(body));
    EXPECT_EQ(call(model, int64_t{1} << 40, 2000), KILN_CHECK_FAILED);
    EXPECT_THAT(model.error(), HasSubstr("model.kiln:19:"));
    EXPECT_THAT(y_, Each(0));
    EXPECT_THAT(model.state<int64_t>("a.calls"), ElementsAre(0));
    EXPECT_THAT(model.state<int64_t>("b.calls"), ElementsAre(0));
    std::vector<float> y(2000);
    const int64_t at = 0;
    EXPECT_EQ(model.call({2}, {x_.data(), &at}, {y.data(), y2_.data()}), KILN_OK);
    EXPECT_THAT(model.state<int64_t>("b.calls"), ElementsAre(1));
  }
}

TEST_F(GpuOverlap, AFailedCheckOnOneKeepsAnEndlessKernelOffTheOther) {
  const Model model(withLoops(R"(assert a.w[0] > at, "out of reach"
    n = b.w[0]
    for i in range(T) {
      n = n * 0.5 + 1
      break if i == -at
    }
    return a(x, 2), b.w * n)"));
  EXPECT_EQ(call(model, int64_t{1} << 50, 1), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), HasSubstr("out of reach"));
  EXPECT_EQ(call(model, int64_t{1} << 50, -1), KILN_OK);
  EXPECT_THAT(y2_, Each(0.8125F));
}

TEST_F(GpuOverlap, AnInterruptionSeesTheOldStateOfBothAndKeepsIt) {
  const auto ask = [](void* context) -> int32_t {
    EXPECT_THAT((*static_cast<const Model**>(context))->state<float>("rows", 16000), Each(1));
    return 1;
  };
  const runtime::Library library =
      withHostLoops("state rows: f32[4000, 4] = 1 on right\n" + textOf(R"(update rows[arange(8) + at] += 1
    return a(x, 1), b(x * rows[at, 0], T))"));
  const Model* asked = nullptr;
  const Model model(library, {.interrupt = ask, .interrupt_context = static_cast<void*>(&asked)});
  asked = &model;
  EXPECT_EQ(call(model, int64_t{1} << 40, 7), KILN_CHECK_FAILED);
  EXPECT_THAT(model.state<float>("rows", 16000), Each(1));
  EXPECT_THAT(model.state<int64_t>("a.calls"), ElementsAre(0));
}

TEST_F(GpuOverlap, AnyCallOfTheDriverMayFailOnEitherThread) {
  const runtime::Library library = withLoops("h = a(x, T)\nreturn h, b(x, T) + h");
  configure([](kiln_standin_config& config) { config.dry_run = 1; });
  for (int64_t failing = 1;; ++failing) {
    const int64_t injected = counters().injected_failures;
    {
      const Model model(library);
      configure([&](kiln_standin_config& config) { config.fail_call = failing; });
      const kiln_status status = call(model, 2);
      configure([](kiln_standin_config& config) { config.fail_call = 0; });
      if (status != KILN_OK) EXPECT_THAT(model.error(), HasSubstr("failed with")) << failing;
    }
    TearDown();
    if (counters().injected_failures == injected) break;
  }
  EXPECT_GT(counters().injected_failures, 30);
}

}  // namespace
}  // namespace kiln
