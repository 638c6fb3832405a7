#include <dlfcn.h>

#include <cmath>
#include <thread>

#include "tests/cuda/standin_fixture.h"

namespace kiln::standin {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsNan;

class StandinDriver : public StandinFixture {
 protected:
  static constexpr const char* kIncrement = "KERNEL increment(int* x) { ++x[threadIdx.x]; }";

  void follow(int other) {
    EventHandle event = {};
    const int own = device_;
    use(other);
    ASSERT_EQ(cuEventCreate(&event, kEventDisableTiming), kSuccess);
    ASSERT_EQ(cuEventRecord(event, stream()), kSuccess);
    use(own);
    ASSERT_EQ(cuStreamWaitEvent(stream(), event, 0), kSuccess);
    ASSERT_EQ(cuEventDestroy_v2(event), kSuccess);
  }

  /// Device 0 increments 41, and device 1 copies the result. Returns the two places.
  std::pair<Address, Address> sendAcross() {
    load(kIncrement);
    const Address source = upload<int>({41});
    launch("increment", {}, source);
    use(1);
    const Address target = allocate(4);
    follow(0);
    EXPECT_EQ(cuMemcpyPeerAsync(target, contexts_[1], source, contexts_[0], 4, stream()), kSuccess);
    return {source, target};
  }
};

TEST_F(StandinDriver, IsWhatAModelWouldLoad) {
  EXPECT_EQ(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"), &cuInit);
  EXPECT_EQ(dlsym(dlopen("libcublas.so.13", RTLD_NOW), "cublasCreate_v2"), &cublasCreate_v2);
}

TEST_F(StandinDriver, PinnedMemoryIsReadWhenItsCopyRuns) {
  void* pinned = nullptr;
  ASSERT_EQ(cuMemHostAlloc(&pinned, 4, 0), kSuccess);
  const Address target = allocate(8);
  EXPECT_EQ(cuMemcpyHtoDAsync_v2(target, pinned, 8, stream()), kInvalidValue);
  *static_cast<int*>(pinned) = 1;
  EXPECT_EQ(cuMemcpyHtoDAsync_v2(target, pinned, 4, stream()), kSuccess);
  *static_cast<int*>(pinned) = 2;
  EXPECT_THAT(download<int>(target, 1), ElementsAre(2));
  EXPECT_EQ(cuMemcpyHtoDAsync_v2(target, pinned, 4, stream()), kSuccess);
  EXPECT_EQ(cuMemFreeHost(pinned), kSuccess);
  expectFault(kIllegalAddress, "its pinned memory has been freed");
}

TEST_F(StandinDriver, TheLegacyStreamWaitsOnlyForBlockingOnes) {
  const Address target = allocate(1);
  char byte = 0;
  EXPECT_EQ(cuMemsetD8Async(target, 7, 1, kPerThreadStream), kSuccess);
  EXPECT_EQ(cuMemcpyDtoHAsync_v2(&byte, target, 1, {}), kSuccess);
  EXPECT_EQ(cuStreamSynchronize(kLegacyStream), kSuccess);
  EXPECT_EQ(byte, 7);
  EXPECT_EQ(cuMemsetD8Async(target, 8, 1, stream()), kSuccess);
  EXPECT_EQ(cuMemcpyDtoHAsync_v2(&byte, target, 1, {}), kSuccess);
  EXPECT_EQ(cuStreamSynchronize({}), kLaunchFailed);
}

TEST_F(StandinDriver, MemoryIsPoisonedFiniteAndOutOfTheHostsReach) {
  restart([](kiln_standin_config& config) { config.memory_bytes = 1000; });
  const Address first = allocate(800);
  EXPECT_THAT(download<float>(first, 200), Each(IsNan()));
  EXPECT_DEATH(*std::bit_cast<volatile char*>(first), "");
  Address second = 0;
  EXPECT_EQ(cuMemAlloc_v2(&second, 201), kOutOfMemory);
  EXPECT_EQ(cuMemsetD8Async(first + 1, 0, 800, stream()), kInvalidValue);
  EXPECT_EQ(cuMemFree_v2(first), kSuccess);
  EXPECT_EQ(cuMemFree_v2(first), kInvalidValue);
  EXPECT_EQ(cuMemAlloc_v2(&second, 1000), kSuccess);
  EXPECT_EQ(cuMemsetD8Async(first, 0, 1, stream()), kInvalidValue);
}

TEST_F(StandinDriver, CopiesFromTheHostAreStagedAndThoseToItAreLate) {
  int value = 5;
  const Address place = allocate(4);
  cuMemcpyHtoDAsync_v2(place, &value, 4, stream());
  value = 6;
  cuMemcpyDtoHAsync_v2(&value, place, 4, stream());
  cuStreamSynchronize(streams_[1]);
  EXPECT_EQ(value, 6);
  cuStreamSynchronize(stream());
  EXPECT_EQ(value, 5);
}

TEST_F(StandinDriver, AnotherDevicesThingsAreRefused) {
  const ModuleHandle module = load(kIncrement);
  FunctionHandle function = kernel("increment");
  Address foreign = upload<int>({0});
  void* arguments[] = {&foreign};
  use(1);
  EXPECT_EQ(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream(), arguments, nullptr), kInvalidHandle);
  EXPECT_EQ(cuModuleGetFunction(&function, module, "increment"), kInvalidHandle);
  EXPECT_EQ(cuMemsetD8Async(allocate(4), 0, 4, streams_[0]), kInvalidHandle);
  EXPECT_EQ(cuMemsetD8Async(foreign, 0, 4, stream()), kInvalidValue);
  EXPECT_EQ(cuMemFree_v2(foreign), kInvalidValue);
  EXPECT_EQ(kiln_standin_get_counters().misuses, 5);
  load(kIncrement);
  launch("increment", {}, foreign);
  expectFault(kIllegalAddress, "is on device 0, not on device 1");
}

TEST_F(StandinDriver, EventsOrderCopiesBetweenDevices) {
  EXPECT_THAT(download<int>(sendAcross().second, 1), ElementsAre(42));
  EXPECT_EQ(kiln_standin_get_counters().bytes_through_host, 4);
  EXPECT_EQ(cuCtxEnablePeerAccess(contexts_[0], 0), kSuccess);
  EXPECT_EQ(cuCtxEnablePeerAccess(contexts_[0], 0), kPeerAlreadyEnabled);
  use(0);
  EXPECT_THAT(download<int>(sendAcross().second, 1), ElementsAre(42));
  EXPECT_EQ(kiln_standin_get_counters().bytes_peer_to_peer, 4);
  restart([](kiln_standin_config& config) { config.peer_access = 0; });
  EXPECT_EQ(cuCtxEnablePeerAccess(contexts_[1], 0), kPeerUnsupported);
}

TEST_F(StandinDriver, AMissingWaitIsAHazard) {
  restart([](kiln_standin_config& config) { config.drop_waits = 1; });
  sendAcross();
  expectFault(kLaunchFailed, "hazard: it reads offset 0");
}

TEST_F(StandinDriver, OverwritingWhatAnotherStreamStillCopiesIsAHazard) {
  for (const bool waits : {true, false}) {
    restart();
    const Address source = sendAcross().first;
    use(0);
    if (waits) follow(1);
    launch("increment", {}, source);
    // The order that happens to give the right answer.
    EXPECT_EQ(cuStreamSynchronize(streams_[1]), kSuccess);
    waits ? expectFault(kSuccess, "") : expectFault(kLaunchFailed, "hazard: it writes offset 0");
  }
}

TEST_F(StandinDriver, AFaultSticksToTheProcessButThingsCanStillBeReleased) {
  load(kIncrement);
  const Address place = allocate(4);
  EXPECT_EQ(launch("increment", {1, 2}, place), kSuccess);
  EXPECT_EQ(cuMemFree_v2(place), kIllegalAddress);
  EXPECT_EQ(kiln_standin_get_counters().allocations, 0);
  use(1);
  Address other = 0;
  EXPECT_EQ(cuMemAlloc_v2(&other, 4), kIllegalAddress);
}

TEST_F(StandinDriver, EachThreadHasItsOwnContext) {
  std::thread([] {
    Address address = 0;
    EXPECT_EQ(cuMemAlloc_v2(&address, 4), kInvalidContext);
  }).join();
  allocate(4);
}

TEST_F(StandinDriver, TheLastReleaseDestroysAContextButNotTheEvidenceOfALeak) {
  Address address = allocate(4);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(0), kSuccess);
  EXPECT_EQ(cuDevicePrimaryCtxRelease_v2(0), kInvalidContext);
  EXPECT_EQ(cuMemAlloc_v2(&address, 4), kContextDestroyed);
  EXPECT_EQ(cuStreamSynchronize(stream()), kInvalidHandle);
  EXPECT_EQ(kiln_standin_get_counters().allocations, 1);
  EXPECT_EQ(kiln_standin_get_counters().context_retains, 1);
}

TEST_F(StandinDriver, AnyCallCanBeMadeToFail) {
  restart([](kiln_standin_config& config) {
    config.fail_call = 2;
    config.fail_function = "cuMemAlloc_v2";
    config.fail_status = kOutOfMemory;
  });
  Address address = upload<int>({1});
  EXPECT_EQ(cuMemAlloc_v2(&address, 4), kOutOfMemory);
  EXPECT_EQ(cuMemAlloc_v2(&address, 4), kSuccess);
  EXPECT_EQ(kiln_standin_get_counters().allocations, 2);
  restart([](kiln_standin_config& config) { config.fail_call = 2; });
  EXPECT_EQ(cuMemFree_v2(allocate(4)), kUnknown);
  EXPECT_EQ(kiln_standin_get_counters().allocations, 0);
}

TEST_F(StandinDriver, BlasMultipliesBatchesByColumns) {
  BlasHandle blas = {};
  ASSERT_EQ(cublasCreate_v2(&blas), 0);
  const double one = 1;
  const double zero = 0;
  const Address a = upload<double>({1, 2, NAN, 3, 4, NAN, 5, 6, NAN, 7, 8});
  const Address b = upload<double>({1, 10});
  const Address c = allocate(4 * sizeof(double));
  const auto multiply = [&](int operation, int lda, const double* beta, Address to) {
    return cublasDgemmStridedBatched(blas, operation, kBlasAsIs, 2, 1, 2, &one, a, lda, 6, b, 2, 0, beta, to,
                                     2, 2, 2);
  };
  EXPECT_EQ(multiply(kBlasAsIs, 3, &zero, c), kBlasNotInitialized) << "it has no stream";
  ASSERT_EQ(cublasSetStream_v2(blas, stream()), 0);
  EXPECT_EQ(multiply(kBlasAsIs, 1, &zero, c), kBlasInvalidValue);
  EXPECT_EQ(multiply(kBlasAsIs, 3, &zero, b), kBlasInvalidValue);
  EXPECT_EQ(multiply(kBlasAsIs, 3, &zero, c), 0);
  EXPECT_THAT(download<double>(c, 4), ElementsAre(31, 42, 75, 86));
  EXPECT_EQ(multiply(kBlasTransposed, 3, &one, c), 0);
  EXPECT_THAT(download<double>(c, 4), ElementsAre(31 + 21, 42 + 43, 75 + 65, 86 + 87));
  EXPECT_EQ(multiply(kBlasAsIs, 3, &zero, c + 8), 0);
  expectFault(kIllegalAddress, "cublasDgemmStridedBatched");
}

TEST_F(StandinDriver, BlasLosesBitsInTf32) {
  BlasHandle blas = {};
  ASSERT_EQ(cublasCreate_v2(&blas), 0);
  cublasSetStream_v2(blas, stream());
  const float one = 1;
  const float zero = 0;
  const Address c = allocate(4);
  for (const auto& [mode, expected] : {std::pair(kBlasDefaultMath, 4097), {kBlasTf32Math, 4096}}) {
    ASSERT_EQ(cublasSetMathMode(blas, mode), 0);
    cublasSgemmStridedBatched_64(blas, kBlasAsIs, kBlasAsIs, 1, 1, 1, &one, upload<float>({4097}), 1, 0,
                                 upload<float>({1}), 1, 0, &zero, c, 1, 0, 1);
    EXPECT_THAT(download<float>(c, 1), ElementsAre(expected));
  }
}

}  // namespace
}  // namespace kiln::standin
