// A failed call changes nothing, leaks nothing, and says where it failed.

#include "tests/cuda/gpu_fixture.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kCounter = R"(dim N
state calls: i64
export fn f(at: i64, dim N) -> (y) {
  update calls += 1
  a = ones([N, N], f32) * calls
  return (a @ a)[at, 0]
})";

class GpuFailures : public GpuFixture {
 protected:
  kiln_status call(const Model& model, int64_t size, int64_t at = 0) {
    return model.call({size}, {&at}, {&y_});
  }

  float y_ = 0;
};

TEST_F(GpuFailures, ABadIndexNamesItsLineAndLeavesTheState) {
  const Model model(buildForGpus(kCounter));
  EXPECT_EQ(call(model, 4, 4), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), HasSubstr("model.kiln:6:"));
  EXPECT_EQ(y_, 0);
  EXPECT_EQ(call(model, 4), KILN_OK);
  EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(1));
}

TEST_F(GpuFailures, ACheckInsideAKernelsLoopEndsIt) {
  const Model model(buildForGpus(R"(export fn f(limit: i64, dim N) -> (y: f32) {
      y = 0.0
      for i in range(N) {
        assert i < limit, "too far"
        y = y * 0.5 + 1
      }
      return y
    })"));
  EXPECT_EQ(call(model, int64_t{1} << 40, 3), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), testing::AllOf(HasSubstr("model.kiln:4:"), HasSubstr("too far")));
}

TEST_F(GpuFailures, AFailedCheckKeepsAnEndlessLoopFromStarting) {
  const Model model(buildForGpus(R"(export fn f(goal: i64, dim N) -> (y: f32) {
      assert goal >= 0, "out of reach"
      y = 0.0
      for i in range(N) {
        y = y * 0.5 + 1
        break if i == goal
      }
      return y
    })"));
  EXPECT_EQ(call(model, int64_t{1} << 40, -1), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), HasSubstr("out of reach"));
  EXPECT_EQ(call(model, int64_t{1} << 40, 1), KILN_OK);
  EXPECT_EQ(y_, 1.5F);
}

TEST_F(GpuFailures, AnInterruptionShowsTheOldRowsAndPutsThemBack) {
  // Each step reads a condition on the host, and the log is longer than one piece of its replay.
  const runtime::Library library = buildForGpus(R"(state rows: f32[4000, 4] = 1
    export fn f(at: i64, dim N) -> (y: f32) {
      update rows[arange(600) % 550 + at] += 1
      big = ones([200000], f32) * rows[at, 0]
      for i in range(N) {
        big = cos(big)
        break if big[0] > 2
      }
      return rows[at, 0] + 0 * big[0]
    })");
  const auto ask = [](void* context) -> int32_t {
    EXPECT_THAT((*static_cast<const Model**>(context))->state<float>("rows", 16000), testing::Each(1));
    return 1;
  };
  const Model* asked = nullptr;
  const Model model(library, {.interrupt = ask, .interrupt_context = static_cast<void*>(&asked)});
  asked = &model;
  EXPECT_EQ(call(model, int64_t{1} << 40, 7), KILN_CHECK_FAILED);
  EXPECT_THAT(model.state<float>("rows", 16000), testing::Each(1));
  EXPECT_EQ(call(Model(library), 0, 7), KILN_OK);
  EXPECT_EQ(y_, 3);
}

TEST_F(GpuFailures, RunningOutOfMemoryLeavesTheModelUsable) {
  configure([](kiln_standin_config& config) { config.memory_bytes = 4 << 20; });
  const runtime::Library library = buildForGpus(kCounter);
  // The second is promised more than the GPU has, so the driver itself refuses.
  for (const uint64_t budget : {uint64_t{0}, uint64_t{1} << 30}) {
    const Model model(library, {.memory_budget = budget});
    ASSERT_EQ(call(model, 4), KILN_OK);
    const int64_t held = counters().allocated_bytes;
    EXPECT_EQ(call(model, 2000), KILN_OUT_OF_MEMORY);
    EXPECT_THAT(model.error(), testing::AllOf(HasSubstr("f32[2000, 2000]"), HasSubstr("model.kiln:")));
    EXPECT_LE(counters().allocated_bytes, held);
    EXPECT_EQ(call(model, 4), KILN_OK);
    EXPECT_EQ(y_, 16);
  }
}

TEST_F(GpuFailures, BlasMayRunOutOfMemoryBeforeTheStateIsWritten) {
  const Model model(buildForGpus(R"(state total: f32
    export fn f(at: i64, dim N) -> (y) {
      a = ones([N, N], f32) * at
      update total += sum(a @ a)
      return total
    })"));
  configure([](kiln_standin_config& config) {
    constexpr int kOutOfMemory = 2;
    config.fail_function = "cublasSgemmStridedBatched_64";
    config.fail_call = 1;
    config.fail_status = kOutOfMemory;
  });
  EXPECT_EQ(call(model, 2, 1), KILN_OUT_OF_MEMORY);
  EXPECT_EQ(call(model, 2, 1), KILN_OK);
  EXPECT_EQ(y_, 8);
}

TEST_F(GpuFailures, StateThatDoesNotFitFailsToOpen) {
  configure([](kiln_standin_config& config) { config.memory_bytes = 1 << 20; });
  const Model model(buildForGpus("state s: f32[1000000]\nexport fn f() -> (y) { return s[0] }"));
  EXPECT_EQ(model.opened, KILN_OUT_OF_MEMORY);
  EXPECT_THAT(model.error(), HasSubstr("params and state need 4000"));
}

TEST_F(GpuFailures, AnyCallOfTheDriverMayFail) {
  const runtime::Library library = buildForGpus(kCounter);
  for (int64_t failing = 1;; ++failing) {
    SCOPED_TRACE(failing);
    const int64_t injected = counters().injected_failures;
    configure([&](kiln_standin_config& config) { config.fail_call = failing; });
    if (const Model model(library); model.opened == KILN_OK) {
      const bool succeeds = call(model, 40) == KILN_OK;
      configure([](kiln_standin_config& config) { config.fail_call = 0; });
      // Only once the state is being written may the model be lost.
      if (call(model, 40) == KILN_OK) {
        EXPECT_EQ(y_, succeeds ? 160 : 40);
      } else {
        EXPECT_THAT(model.error(), HasSubstr("open it again"));
      }
    }
    TearDown();
    if (counters().injected_failures == injected) break;
  }
  EXPECT_GT(counters().injected_failures, 30);
}

TEST_F(GpuFailures, WaitingForEachKernelFindsTheLineOfAFault) {
  const runtime::Library library = buildForGpus(kCounter);
  for (const int synchronize : {0, 1}) {
    kiln_standin_reset();
    const Model model(library, {.synchronize = synchronize});
    configure([](kiln_standin_config& config) {
      constexpr int kIllegalAddress = 700;
      config.fail_function = "cuLaunchKernel";
      config.fail_call = 1;
      config.fail_status = kIllegalAddress;
    });
    EXPECT_EQ(call(model, 4), KILN_DEVICE_ERROR);
    EXPECT_THAT(model.error(), HasSubstr("CUDA_ERROR_ILLEGAL_ADDRESS"));
    EXPECT_THAT(model.error(),
                testing::ContainsRegex(synchronize ? "model.kiln:[0-9]+: in the kernel" : "--sync-launches"));
    EXPECT_EQ(call(model, 4), KILN_DEVICE_ERROR);
  }
  kiln_standin_reset();
}

TEST_F(GpuFailures, AMissingOrOldGpuGetsAdvice) {
  const runtime::Library library = buildForGpus(kCounter);
  configure([](kiln_standin_config& config) { config.capability = 75; });
  const Model old(library);
  EXPECT_EQ(old.opened, KILN_DEVICE_ERROR);
  EXPECT_THAT(old.error(), HasSubstr("cuda:0 is sm_75"));
  configure([](kiln_standin_config& config) { config.devices = 0; });
  const Model missing(library);
  EXPECT_EQ(missing.opened, KILN_DEVICE_ERROR);
  EXPECT_THAT(missing.error(), HasSubstr("finds no GPU"));
  kiln_standin_reset();
}

}  // namespace
}  // namespace kiln
