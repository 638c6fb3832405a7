// Arguments and results in the caller's own device memory.

#include <dlfcn.h>

#include <array>

#include "runtime/tensor.h"
#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_caller.h"
#include "tests/cuda/gpu_fixture.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using standin::GpuCaller;
using standin::StreamHandle;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kScale = R"(dim N
state calls: i64
export fn f(x: f32[N], by: f32) -> (y, total) {
  update calls += 1
  assert all(x >= 0), "negative"
  return x * by, sum(x)
})";

constexpr int64_t kCount = 2000;

kiln_status callOnDevice(const Model& model, const std::vector<int64_t>& dims,
                         const std::vector<const void*>& arguments, const std::vector<void*>& results,
                         StreamHandle stream) {
  return model.functions().call_on_device(model.handle, model.descriptor().entries, dims.data(),
                                          arguments.data(), results.data(), std::bit_cast<void*>(stream));
}

int64_t hostTraffic() {
  const kiln_standin_counters counters = kiln_standin_get_counters();
  return counters.bytes_to_device + counters.bytes_to_host;
}

class DeviceCalls : public GpuFixture {
 protected:
  static const runtime::Library& scaling() {
    static const runtime::Library library = buildForGpus(kScale);
    return library;
  }

  kiln_status scale(const Model& model, const float* x, float* y, StreamHandle stream) {
    return callOnDevice(model, {kCount}, {x, &by_}, {y, &total_}, stream);
  }

  std::vector<float> twos_ = std::vector<float>(kCount, 2);
  float by_ = 3;
  float total_ = 0;
};

TEST_F(DeviceCalls, FollowTheCallersStream) {
  const Model model(scaling());
  GpuCaller caller;
  for (const StreamHandle stream :
       {caller.stream(), StreamHandle{}, standin::kLegacyStream, standin::kPerThreadStream}) {
    const float* x = caller.upload(twos_, stream);
    float* y = caller.upload(twos_, stream);
    ASSERT_EQ(scale(model, x, y, stream), KILN_OK) << model.error();
    EXPECT_THAT(caller.download(y, kCount), Each(6));
    EXPECT_EQ(total_, 2 * kCount);
  }
  EXPECT_EQ(counters().bytes_within_device, 0);
}

TEST_F(DeviceCalls, RaceWithAStreamThatTheyAreNotToldOf) {
  {
    const Model model(scaling());
    GpuCaller caller;
    EXPECT_EQ(scale(model, caller.upload(twos_), twos_.data(), {}), KILN_DEVICE_ERROR);
    EXPECT_THAT(kiln_standin_last_fault(), HasSubstr("hazard"));
  }
  kiln_standin_reset();
}

TEST_F(DeviceCalls, FollowAStreamOfAGpuThatTheModelDoesNotUse) {
  using namespace standin;
  const Model model(scaling());
  GpuCaller near;
  GpuCaller far(1);
  for (const StreamHandle stream : {far.stream(), StreamHandle{}}) {
    const float* x = near.allocate<float>(kCount);
    const float* source = far.upload(twos_, stream);
    cuMemcpyPeerAsync(std::bit_cast<Address>(x), ContextHandle{1}, std::bit_cast<Address>(source),
                      ContextHandle{2}, 4 * kCount, stream);
    std::vector<float> y(kCount);
    ASSERT_EQ(scale(model, x, y.data(), stream), KILN_OK) << model.error();
    EXPECT_THAT(y, Each(6));
  }
}

TEST_F(DeviceCalls, TakeHostMemoryAndMisalignedPointers) {
  const Model model(scaling());
  GpuCaller caller;
  std::vector<float> onHost(kCount);
  float* y = caller.allocate<float>(kCount + 1) + 1;
  ASSERT_EQ(scale(model, twos_.data(), y, caller.stream()), KILN_OK) << model.error();
  ASSERT_EQ(scale(model, y, onHost.data(), caller.stream()), KILN_OK) << model.error();
  EXPECT_THAT(onHost, Each(18));
  ASSERT_EQ(model.call({kCount}, {twos_.data(), &by_}, {onHost.data(), &total_}), KILN_OK);
  EXPECT_THAT(onHost, Each(6));
}

TEST_F(DeviceCalls, ReadAScalarThatTheStreamIsStillWriting) {
  using namespace standin;
  const Model model(scaling());
  GpuCaller caller;
  void* pinned = nullptr;
  cuMemHostAlloc(&pinned, sizeof(float), 0);
  for (const bool isPinned : {false, true}) {
    const float* by = caller.upload<float>({5});
    if (isPinned) cuMemcpyDtoHAsync_v2(pinned, std::bit_cast<Address>(by), sizeof(float), caller.stream());
    std::vector<float> y(kCount);
    ASSERT_EQ(callOnDevice(model, {kCount}, {twos_.data(), isPinned ? pinned : by}, {y.data(), &total_},
                           caller.stream()),
              KILN_OK);
    EXPECT_THAT(y, Each(10));
  }
  cuMemFreeHost(pinned);
}

TEST_F(DeviceCalls, RefuseWhatWouldFaultAndChangeNothing) {
  const Model model(scaling());
  GpuCaller far(1);
  GpuCaller caller;
  float* x = caller.upload(twos_);
  float* y = caller.upload(twos_);
  const auto refusal = [&](const float* argument, float* result, float* total) {
    EXPECT_EQ(callOnDevice(model, {kCount}, {argument, &by_}, {result, total}, caller.stream()),
              KILN_INVALID_ARGUMENT);
    return model.error();
  };
  EXPECT_THAT(refusal(far.upload(twos_), y, &total_),
              HasSubstr("`x` of `f` is on cuda:1, which the model does not use"));
  EXPECT_THAT(refusal(x, far.upload(twos_), &total_), HasSubstr("`y` of `f` is on cuda:1"));
  EXPECT_THAT(refusal(x, x, &total_), HasSubstr("overlaps the argument `x`"));
  EXPECT_THAT(refusal(x, y, y + 4), HasSubstr("`total` of `f` overlaps the result `y`"));
  EXPECT_THAT(refusal(x + 4, y, &total_), HasSubstr("its allocation ends after 7984 bytes"));
  EXPECT_THAT(refusal(nullptr, y, &total_), HasSubstr("is null"));
  EXPECT_THAT(caller.download(y, kCount), Each(2));
  EXPECT_EQ(scale(model, caller.upload(std::vector<float>(kCount, -1)), y, caller.stream()),
            KILN_CHECK_FAILED);
  EXPECT_THAT(model.state<int64_t>("calls"), ElementsAre(0));
  EXPECT_EQ(scale(model, x, y, caller.stream()), KILN_OK);
  EXPECT_EQ(callOnDevice(model, {0}, {nullptr, &by_}, {far.upload(twos_), &total_}, {}), KILN_OK);
}

TEST_F(DeviceCalls, LeaveResultsOnTheHostAloneUnlessTheySucceed) {
  const Model model(scaling());
  for (const int64_t count : {16383, 16384, 16385}) {  // About the size of the inbox.
    std::vector<float> y(count);
    total_ = 0;
    EXPECT_EQ(model.call({count}, {std::vector<float>(count, -1).data(), &by_}, {y.data(), &total_}),
              KILN_CHECK_FAILED);
    EXPECT_THAT(y, Each(0));
    EXPECT_EQ(total_, 0);
    EXPECT_EQ(model.call({count}, {std::vector<float>(count, 1).data(), &by_}, {y.data(), &total_}), KILN_OK);
    EXPECT_THAT(y, Each(3));
    EXPECT_EQ(total_, count);
  }
}

TEST_F(DeviceCalls, NeedNoRoomForCopies) {
  configure([](kiln_standin_config& config) { config.memory_bytes = 11 * kCount; });
  const Model model(scaling());
  GpuCaller caller;
  EXPECT_EQ(scale(model, caller.upload(twos_), caller.allocate<float>(kCount), caller.stream()), KILN_OK)
      << model.error();
  std::vector<float> y(kCount);
  EXPECT_EQ(scale(model, twos_.data(), y.data(), caller.stream()), KILN_OUT_OF_MEMORY);
}

TEST_F(DeviceCalls, TakeTensorsOnEitherOfAModelsGpus) {
  const Model model(buildForGpus(R"(device left, right
    state a: f32[64] = 1 on left
    state b: f32[64] = 2 on right
    export fn f(x: f32[64], by: f32) -> (y, z) { return a + x, b * x * by })"),
                    {.devices = "left=cuda:1,right=cuda:0"});
  std::array<int32_t, 2> arguments{};
  std::array<int32_t, 2> results{};
  model.functions().find_gpus(model.handle, model.descriptor().entries, arguments.data(), results.data());
  EXPECT_THAT(arguments, ElementsAre(1, -1));
  EXPECT_THAT(results, ElementsAre(1, 0));
  for (const int device : {0, 1}) {
    GpuCaller caller(device);
    float* y = caller.allocate<float>(64);
    float* z = caller.allocate<float>(64);
    const float* x = caller.upload(twos_, {});
    standin::cuCtxSetCurrent({});
    ASSERT_EQ(callOnDevice(model, {}, {x, &by_}, {y, z}, {}), KILN_OK) << model.error();
    EXPECT_THAT(caller.download(y, 64), Each(3));
    EXPECT_THAT(caller.download(z, 64), Each(12));
  }
}

TEST_F(DeviceCalls, AreRefusedByALibraryForACpu) {
  const Model model(buildAndLoad(kScale));
  GpuCaller caller;
  EXPECT_EQ(scale(model, caller.upload(twos_), caller.allocate<float>(kCount), {}), KILN_INVALID_ARGUMENT);
  EXPECT_THAT(model.error(), HasSubstr("--target cuda"));
}

TEST_F(DeviceCalls, HaveAFunctionInTheHeader) {
  const ScratchFolder folder;
  const std::string path = build(kScale, folder / "libm.so", forStandIn());
  EXPECT_THAT(readContents(folder / "m.h"),
              testing::ContainsRegex("m_kiln_f_on_device\\([^;]*void \\* /\\* stream \\*/\\);"));
  const Model model{runtime::Library(path)};
  void* library = dlopen(path.c_str(), RTLD_NOW);
  const auto f = reinterpret_cast<kiln_status (*)(kiln_model*, int64_t, const float*, float, float*, float*,
                                                  StreamHandle)>(dlsym(library, "m_kiln_f_on_device"));
  ASSERT_NE(f, nullptr);
  GpuCaller caller;
  float* y = caller.allocate<float>(kCount);
  EXPECT_EQ(f(model.handle, kCount, caller.upload(twos_), 4, y, &total_, caller.stream()), KILN_OK);
  EXPECT_THAT(caller.download(y, kCount), Each(8));
  dlclose(library);
}

class BenchmarkOnDevice : public GpuFixture, public testing::WithParamInterface<const char*> {};

TEST_P(BenchmarkOnDevice, CopiesUnderAKibibyte) {
  configure([](kiln_standin_config& config) { config.dry_run = 1; });
  const Model model(buildForGpus(benchmarkModel(GetParam())));
  const kiln_entry& entry = *model.descriptor().entries;
  std::vector<int64_t> dims;
  for (const kiln_dim& dim : runtime::dimsOf(entry)) dims.push_back(dim.fixed >= 0 ? dim.fixed : 128);
  const runtime::Sizes sizes(model.descriptor(), entry, dims);
  GpuCaller caller;
  const auto allocate = [&](const kiln_tensor& tensor) {
    return caller.allocate<char>(
        *runtime::byteCount(sizes.shapeOf(tensor), runtime::sizeOf(runtime::toDType(tensor.dtype))));
  };
  const int64_t zero = 0;
  std::vector<const void*> arguments;
  std::vector<void*> results;
  for (const kiln_tensor& tensor : runtime::argumentsOf(entry))
    arguments.push_back(tensor.rank == 0 ? static_cast<const void*>(&zero) : allocate(tensor));
  for (const kiln_tensor& tensor : runtime::resultsOf(entry)) results.push_back(allocate(tensor));

  const int64_t before = hostTraffic();
  ASSERT_EQ(callOnDevice(model, dims, arguments, results, caller.stream()), KILN_OK) << model.error();
  EXPECT_LT(hostTraffic() - before, 1024);
  RecordProperty("bytes", hostTraffic() - before);
}

INSTANTIATE_TEST_SUITE_P(Cuda, BenchmarkOnDevice,
                         testing::Values("attention", "conv_train", "elementwise", "garch_grad", "hmm_grad",
                                         "kalman_grad", "logreg_grad", "long_rnn", "lstm_grad", "matmul",
                                         "mlp_train", "ode_grad", "psi2_grad", "softmax_norm"),
                         [](const auto& model) { return model.param; });

}  // namespace
}  // namespace kiln
