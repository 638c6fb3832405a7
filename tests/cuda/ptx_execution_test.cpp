#include <numeric>

#include "tests/cuda/standin_fixture.h"

namespace kiln::standin {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using PtxExecution = StandinFixture;

constexpr const char* kBlockSum = R"(
  KERNEL sum(const float4* in, float* total) {
    extern __shared__ float partial[];
    const float4 four = in[blockIdx.x * blockDim.x + threadIdx.x];
    float value = four.x + four.y + four.z + four.w;
    for (int by = 16; by > 0; by /= 2) value += __shfl_down_sync(~0u, value, by);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
    __syncthreads();
    if (threadIdx.x < blockDim.x / 32) atomicAdd(total, partial[threadIdx.x]);
  })";

TEST_F(PtxExecution, BlocksReduceThroughShufflesSharedMemoryAndAtomics) {
  std::vector<float> values(7 * 128 * 4);
  std::iota(values.begin(), values.end(), 1.0F);
  load(kBlockSum);
  const Address total = upload<float>({0});
  launch("sum", {7, 128, 16}, upload(values), total);
  EXPECT_THAT(download<float>(total, 1), ElementsAre(3584 * 3585 / 2));
}

TEST_F(PtxExecution, StructuresTablesCallsAndLocalArrays) {
  load(R"(
    struct Arguments { char sign; double scale; short steps[3]; double* out; };
    struct Pair { double value; char tag; };
    __constant__ int kPrimes[] = {2, 3, 5, 7};
    __device__ double halves[] = {0.5, 1.5};
    __device__ double* second = halves + 1;
    __noinline__ Pair pick(const double* from, int index) {
      double reversed[5];
      for (int i = 0; i < 5; ++i) reversed[4 - i] = from[i];
      return {reversed[index], char(-index)};
    }
    __noinline__ double twice(const double* from, int index) { return pick(from, index).value * 2 + pick(from, 1).tag; }
    KERNEL mix(Arguments arguments) {
      __shared__ double shared[5];
      double own[5];
      const int t = threadIdx.x;
      for (int i = 0; i < 5; ++i) own[i] = 10 * t + i;
      shared[t] = kPrimes[t % 4] * *second;
      __syncthreads();
      const double picked = t % 2 ? twice(own, t) : pick(shared, t).value;
      arguments.out[t] = picked * arguments.scale * (signed char)arguments.sign + arguments.steps[t % 3];
    })");
  const struct {
    signed char sign = -1;
    double scale = 2;
    int16_t steps[3] = {100, -200, 300};
    Address out;
  } arguments = {.out = allocate(5 * sizeof(double))};
  launch("mix", {1, 5}, arguments);
  EXPECT_THAT(download<double>(arguments.out, 5), ElementsAre(94, -250, 285, -22, -206));
}

TEST_F(PtxExecution, LanesPartAndMeetAgain) {
  load(R"(
    KERNEL collatz(int* out) {
      int steps = 0;
      for (int n = threadIdx.x + 1; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2;
      const unsigned half = threadIdx.x < 16 ? 0xffffu : 0xffff0000u;
      const int longest = __reduce_max_sync(half, steps);
      const unsigned longOnes = __ballot_sync(~0u, steps > 100);
      const int before = __shfl_up_sync(~0u, steps, 1, 4);
      const int counted = __syncthreads_count(steps < 8) + 100 * __syncthreads_and(steps < 8) + 1000 * __syncthreads_or(steps < 8);
      const int agreed = __all_sync(~0u, steps > 0) + 2 * __any_sync(~0u, steps > 0);
      if (threadIdx.x == 6) *(int4*)out = {longest, int(longOnes), before, counted};
      if (threadIdx.x == 28) *(int4*)(out + 4) = {longest, agreed, before, steps};
    })");
  const Address out = allocate(32);
  launch("collatz", {1, 32}, out);
  EXPECT_THAT(download<int>(out, 8), ElementsAre(19, 1 << 26 | 1 << 30, 8, 1011, 111, 2, 18, 18));
}

TEST_F(PtxExecution, AThreeDimensionalLaunchNumbersEveryThreadOnceInAScrambledOrder) {
  load(R"(
    KERNEL number(int* next, int* order) {
      const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      order[atomicAdd(next, 1)] = block * 60 + thread;
    })");
  Address next = upload<int>({0});
  Address out = allocate(12 * 60 * sizeof(int));
  void* arguments[] = {&next, &out};
  ASSERT_EQ(cuLaunchKernel(kernel("number"), 2, 3, 2, 5, 4, 3, 0, stream(), arguments, nullptr), kSuccess);
  std::vector<int> order = download<int>(out, 12 * 60);
  EXPECT_FALSE(std::ranges::is_sorted(order, {}, [](int thread) { return thread / 60; }));
  std::ranges::sort(order);
  for (int i = 0; i < 12 * 60; ++i) ASSERT_EQ(order[i], i);
}

constexpr const char* kTableKernel = R"(
  .version 8.0
  .target sm_80
  .address_size 64
  .entry table(.param .u64 out) {
    .reg .b32 %r<3>;
    .reg .b64 %rd<2>;
    ld.param.u64 %rd0, [out];
    mov.u32 %r0, %tid.x;
    mov.u32 %r1, 0;
    targets: .branchtargets second, last, first;
    brx.idx %r0, targets;
    first: add.s32 %r1, %r1, 10;
    second: {}.s32 %r1, %r1, 1;
    last: mad.wide.u32 %rd1, %r0, 4, %rd0;
    st.global.u32 [%rd1], %r1;
  })";

std::string tableKernel(const std::string& opcode) {
  std::string text = kTableKernel;
  return text.replace(text.find("{}"), 2, opcode);
}

TEST_F(PtxExecution, BranchTables) {
  ASSERT_EQ(cuModuleLoadData(&modules_[0], tableKernel("add").c_str()), kSuccess);
  const Address out = allocate(12);
  launch("table", {1, 3}, out);
  EXPECT_THAT(download<int>(out, 3), ElementsAre(1, 0, 11));
}

TEST_F(PtxExecution, WhatIsUnknownIsRefusedWhenLoaded) {
  EXPECT_EQ(cuModuleLoadData(&modules_[0], tableKernel("frob").c_str()), kInvalidPtx);
  EXPECT_THAT(kiln_standin_last_fault(), HasSubstr("PTX line 14, `second: frob.s32"));
  EXPECT_EQ(cuModuleLoadData(&modules_[0], tableKernel("add.sat").c_str()), kInvalidPtx);
  EXPECT_THAT(kiln_standin_last_fault(), HasSubstr("`.sat`"));
  EXPECT_EQ(cuModuleLoadData(&modules_[0], tableKernel("add").substr(0, 200).c_str()), kInvalidPtx);
  EXPECT_EQ(cuModuleLoadData(&modules_[0], "text"), kInvalidImage);
  EXPECT_EQ(cuModuleLoadData(&modules_[0], toolchain::compileCuda("", "sm_90").cubin.data()), kNoBinary);
  restart([](kiln_standin_config& config) { config.capability = 75; });
  EXPECT_EQ(cuModuleLoadData(&modules_[0], tableKernel("add").c_str()), kNoBinary);
}

TEST_F(PtxExecution, DroppedBarriersAreNoticed) {
  restart([](kiln_standin_config& config) { config.drop_barriers = 1; });
  load(kBlockSum);
  launch("sum", {1, 64, 8}, upload(std::vector<float>(256)), upload<float>({0}));
  expectFault(kLaunchFailed, "race in shared memory");
}

constexpr const char* kFaultyKernels = R"(
  #define T threadIdx.x
  KERNEL overrun(int* x) { x[T + 1] = 0; }
  KERNEL underrun(int* x) { x[0] = x[-1]; }
  KERNEL misaligned(int* x) { *(int2*)(x + 1) = {1, 2}; }
  KERNEL sharedOverrun(int* x) { __shared__ int a[63], b[64]; a[T] = b[T] = x[T]; __syncthreads(); x[T] = a[0] + b[x[0]]; }
  KERNEL localOverrun(int* x) { int own[4] = {}; own[x[T]] = 1; x[T] = own[T]; }
  KERNEL readAfterWrite(int* x) { __shared__ int a[64]; a[T] = T; x[T] = a[T ^ 1]; }
  KERNEL writeAfterRead(int* x) { __shared__ int a[64]; a[T] = 0; __syncthreads(); x[T] = a[T ^ 32]; a[T] = 1; }
  KERNEL bytesRace(int* x) { __shared__ char a[64]; a[T] = T; x[T] = a[63 - T]; }
  KERNEL atomicRace(int* x) { __shared__ int a; if (T == 0) a = 0; __syncthreads(); atomicAdd(&a, 1); x[T] = a; }
  KERNEL globalRace(int* x) { x[T] = x[(T + 1) % 64] + 1; }
  KERNEL blocksRace(int* x) { x[T] = blockIdx.x; }
  KERNEL someSkipBarrier(int* x) { if (T < 40) __syncthreads(); x[T] = 0; }
  KERNEL someSkipShuffle(int* x) { if (T % 32 < 8) x[T] = __shfl_xor_sync(~0u, T, 1); }
  KERNEL traps(int* x) { if (T == 37) __trap(); }
  KERNEL sameValue(int* x) { x[0] = 7; __syncthreads(); if (T > 0) x[T] = x[0]; }
  KERNEL warpsInStep(int* x) { __shared__ int a[64]; a[T] = 7; __syncwarp(); x[T] = a[T ^ 1]; }
)";

TEST_F(PtxExecution, FaultsAreFoundAndPlaced) {
  const std::tuple<const char*, Status, const char*> cases[] = {
      {"overrun", kIllegalAddress, "4 bytes at offset 256 are outside an allocation of 256"},
      {"overrun", kIllegalAddress, "device 0, kernel `overrun`: block 1, thread 63, at PTX line"},
      {"underrun", kIllegalAddress, "offset -4"},
      {"misaligned", kMisalignedAddress, "misaligned"},
      {"sharedOverrun", kIllegalAddress, "outside 252 bytes of shared memory"},
      {"localOverrun", kIllegalAddress, "local memory"},
      {"readAfterWrite", kLaunchFailed, "race in shared memory: it reads what thread 33 wrote"},
      {"writeAfterRead", kLaunchFailed, "race in shared memory"},
      {"bytesRace", kLaunchFailed, "race in shared memory"},
      {"atomicRace", kLaunchFailed, "race in shared memory"},
      {"globalRace", kLaunchFailed, "race in global memory"},
      {"blocksRace", kLaunchFailed, "what another block wrote"},
      {"someSkipBarrier", kLaunchFailed, "only 40 of 64 threads reach the barrier"},
      {"someSkipShuffle", kLaunchFailed, "lanes 0x000000ff wait for others"},
      {"traps", kLaunchFailed, "thread 37"}};
  for (const auto& [name, status, message] : cases) {
    SCOPED_TRACE(name);
    restart();
    load(kFaultyKernels);
    ASSERT_EQ(launch(name, {2, 64}, upload(std::vector<int>(64))), kSuccess);
    expectFault(status, message);
  }
}

TEST_F(PtxExecution, WhatIsOrderedOrAgreedIsNoRace) {
  load(kFaultyKernels);
  for (const char* name : {"sameValue", "warpsInStep"}) {
    const Address out = allocate(256);
    launch(name, {1, 64}, out);
    EXPECT_THAT(download<int>(out, 64), Each(7)) << name;
  }
}

TEST_F(PtxExecution, LaunchesHaveLimits) {
  load("KERNEL __launch_bounds__(128) bounded() {}  KERNEL any() {}");
  EXPECT_EQ(launch("any", {1, 1024, 48 * 1024}), kSuccess);
  EXPECT_EQ(launch("any", {1, 1025}), kInvalidValue);
  EXPECT_EQ(launch("any", {0, 1}), kInvalidValue);
  EXPECT_EQ(launch("any", {1U << 31, 1}), kInvalidValue);
  EXPECT_EQ(launch("any", {1, 1, 48 * 1024 + 1}), kInvalidValue);
  EXPECT_EQ(launch("bounded", {1, 129}), kInvalidValue);
  EXPECT_EQ(kiln_standin_get_counters().launches, 1);
}

}  // namespace
}  // namespace kiln::standin
