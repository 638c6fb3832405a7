// Device memory in the public C++ API, through the shared libraries that are installed.

#include <gmock/gmock.h>
#include <kiln/compiler.h>

#include "tests/cuda/gpu_caller.h"
#include "tests/cuda/standin/standin.h"
#include "tests/support/scratch_folder.h"

namespace kiln {
namespace {

using testing::Each;

constexpr int64_t kCount = 1000;

class GpuApi : public testing::Test {
 protected:
  void SetUp() override {
    kiln_standin_reset();
    try {
      buildLibrary(
          {"m.kiln", "dim N\nexport fn f(x: f32[N], by: f32 = 3) -> (y, total) { return x * by, sum(x) }"},
          path_, {.target = "cuda", .cudaArchitectures = {"compute_80"}});
    } catch (const Exception& error) {
      if (error.fault() != Fault::Device) throw;
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override {
    EXPECT_EQ(kiln_standin_get_counters().allocations + kiln_standin_get_counters().context_retains, 0);
  }

  ScratchFolder folder_;
  std::string path_ = folder_ / "libm.so";
  std::vector<float> twos_ = std::vector<float>(kCount, 2);
};

TEST_F(GpuApi, ResultsStayOnTheDeviceAndOutliveTheModel) {
  standin::GpuCaller caller;
  std::vector<DeviceTensor> results;
  {
    Model model(path_);
    const DeviceTensor x = DeviceTensor::view(DType::F32, caller.upload(twos_), {kCount});
    results = model.callOnDevice("f", {{"x", x}}, std::bit_cast<void*>(caller.stream()));
    EXPECT_EQ(model.call("f", {{"x", results[0]}})[1].toDouble(0), 6 * kCount);
    EXPECT_THROW(model.callOnDevice("f", {{"x", DeviceTensor::view(DType::I32, x.data.get(), {kCount})}}),
                 Exception);
  }
  EXPECT_THAT(caller.download(reinterpret_cast<const float*>(results[0].data.get()), kCount), Each(6));
  EXPECT_EQ(results[1].toHost().toDouble(0), 2 * kCount);
}

TEST_F(GpuApi, MemoryThatIsKeptForResultsGivesWayToACall) {
  kiln_standin_config config = kiln_standin_get_config();
  config.memory_bytes = 15 * kCount;
  kiln_standin_configure(&config);
  Model model(path_);
  std::vector<DeviceTensor> held = model.callOnDevice("f", {{"x", twos_}});
  std::vector<DeviceTensor> more = model.callOnDevice("f", {{"x", twos_}});
  EXPECT_THAT([&] { model.callOnDevice("f", {{"x", twos_}}); },
              testing::ThrowsMessage<Exception>(testing::HasSubstr("cuda:0 has no room for `y`")));
  held.clear();
  more.clear();
  EXPECT_EQ(model.call("f", {{"x", twos_}})[1].toDouble(0), 2 * kCount);
}

}  // namespace
}  // namespace kiln
