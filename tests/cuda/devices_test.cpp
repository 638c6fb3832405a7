// Several GPUs, and several models on them.

#include "runtime/model/memory_plan.h"
#include "tests/cuda/gpu_fixture.h"
#include "tests/cuda/standin/functions.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using testing::HasSubstr;

constexpr const char* kNetworks = "tests/cuda/two_networks.kiln";
const CompileOptions kSmallNetworks = {.defines = {{"C", "4"}, {"SIDE", "8"}}};

constexpr const char* kRelay = R"(device left, right
state a: f32[64] = 1 on left
state b: f32[64] = 2 on right
export fn f(x: f32[64]) -> (y) {
  update a = a * x
  update b = b + a
  return a + b
})";

class GpuDevices : public GpuFixture {
 protected:
  /// Calls `one` and then `both`, and gives all their results.
  static std::vector<float> runNetworks(const Model& model, int64_t batch) {
    const std::vector<float> images = wave(2 * batch * 192);
    std::vector<float> found(3 * batch * 1000 + 1);
    const void* arguments[] = {images.data(), &images[batch * 192]};
    void* results[] = {found.data(), &found[batch * 1000], &found[batch * 2000], &found.back()};
    for (int entry = 0; entry < 2; ++entry) {
      EXPECT_EQ(model.functions().call(model.handle, model.descriptor().entries + entry, &batch, arguments,
                                       results + entry),
                KILN_OK)
          << model.error();
    }
    return found;
  }

  kiln_status relay(const Model& model) { return model.call({}, {x_.data()}, {y_.data()}); }

  std::vector<float> x_ = std::vector<float>(64, 3);
  std::vector<float> y_ = std::vector<float>(64);
};

TEST_F(GpuDevices, TwoNetworksMatchTheCpuAloneTogetherAndInTwoModels) {
  const std::string text = readContents(kNetworks);
  const Model cpu(buildAndLoad(text, kSmallNetworks));
  const runtime::Library library = buildForGpus(text, kSmallNetworks);
  const Model first(library);
  const Model swapped(library, {.devices = "left=cuda:1,right=cuda:0"});
  const Model together(library, {.devices = "cuda:1"});
  for (const int64_t batch : {2, 1, 3}) {
    for (const Model* model : {&first, &swapped, &together})
      EXPECT_THAT(runNetworks(*model, batch),
                  testing::Pointwise(testing::FloatNear(1e-4F), runNetworks(cpu, batch)));
  }
}

TEST_F(GpuDevices, EachHasItsOwnLineInAReport) {
  const int64_t callsToFindNvrtc = counters().calls;
  const CompiledModel model({kNetworks}, forStandIn());
  const runtime::MemoryPlan plan = runtime::planMemory(model.descriptor(), model.descriptor().entries[0],
                                                       {.size = sizeof(kiln_options)}, {64});
  ASSERT_EQ(plan.status, KILN_OK);
  ASSERT_EQ(plan.devices().size(), 2);
  EXPECT_STREQ(plan.devices()[1].name, "right");
  EXPECT_EQ(plan.devices()[0].state_bytes, plan.report.state_bytes / 2);
  EXPECT_EQ(plan.devices()[0].input_bytes, 64 * 3 * 96 * 96 * 4);
  EXPECT_EQ(plan.devices()[0].workspace_bytes, plan.report.workspace_bytes);
  EXPECT_EQ(runtime::totalBytesOf(plan.devices()[1]), plan.report.state_bytes / 2);
  EXPECT_EQ(counters().calls, callsToFindNvrtc);
}

TEST_F(GpuDevices, StateStaysOnThemAndCopiesGoDirectlyWherePossible) {
  const runtime::Library library = buildForGpus(kRelay);
  for (const int peers : {0, 1}) {
    kiln_standin_reset();
    configure([&](kiln_standin_config& config) { config.peer_access = peers; });
    const Model model(library);
    EXPECT_EQ(growthOf(&kiln_standin_counters::bytes_to_device, [&] { return relay(model); }), 256);
    EXPECT_EQ(growthOf(&kiln_standin_counters::bytes_to_host, [&] { return relay(model); }), 256);
    EXPECT_THAT(y_, testing::Each(23));
    EXPECT_EQ(peers ? counters().bytes_peer_to_peer : counters().bytes_through_host, 4 * 256);
  }
}

TEST_F(GpuDevices, ACopyFailsWithoutItsWaits) {
  configure([](kiln_standin_config& config) { config.drop_waits = 1; });
  EXPECT_EQ(relay(Model(buildForGpus(kRelay))), KILN_DEVICE_ERROR);
  kiln_standin_reset();
}

TEST_F(GpuDevices, TheCallersContextIsRestored) {
  using namespace standin;
  ContextHandle own{};
  ContextHandle current{};
  cuInit(0);
  cuDevicePrimaryCtxRetain(&own, 1);
  cuCtxSetCurrent(own);
  EXPECT_EQ(relay(Model(buildForGpus(kRelay), {.devices = "cuda:0"})), KILN_OK);
  cuCtxGetCurrent(&current);
  EXPECT_EQ(current, own);
  cuCtxSetCurrent({});
  cuDevicePrimaryCtxRelease_v2(1);
}

TEST_F(GpuDevices, BadBindingsAreRefused) {
  const runtime::Library library = buildForGpus(kRelay);
  for (const char* devices : {"middle=cuda:0", "left=gpu0", "left=cuda:-1", "left=cuda:0x"}) {
    const Model model(library, {.devices = devices});
    EXPECT_EQ(model.opened, KILN_INVALID_ARGUMENT) << devices;
    EXPECT_THAT(model.error(), HasSubstr("left=cuda:0,right=cuda:1"));
  }
  const Model model(library, {.devices = "right=cuda:2"});
  EXPECT_EQ(model.opened, KILN_DEVICE_ERROR);
  EXPECT_THAT(model.error(), HasSubstr("there is no cuda:2"));
}

}  // namespace
}  // namespace kiln
