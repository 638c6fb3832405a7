#include "compiler/toolchain/nvrtc.h"

#include <gmock/gmock.h>

#include <future>

#include "compiler/support/diagnostic.h"
#include "tests/cuda/needs_nvrtc.h"

namespace kiln::toolchain {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;
using Nvrtc = NeedsNvrtc;

constexpr const char* kArithmetic = R"(
extern "C" __global__ void arithmetic(float* x) { x[0] = sqrtf(x[0] * x[1] + x[2]) / x[3]; }
)";

TEST_F(Nvrtc, ARealArchitectureGivesACubinAndPtx) {
  const CudaBinary binary = compileCuda(kArithmetic, "sm_90");
  EXPECT_THAT(binary.cubin, testing::StartsWith("\177ELF"));
  EXPECT_THAT(binary.ptx, HasSubstr(".target sm_90"));
}

TEST_F(Nvrtc, ArithmeticIsIeeeAndNotContracted) {
  const CudaBinary binary = compileCuda(kArithmetic, "compute_80");
  EXPECT_EQ(binary.cubin, "");
  EXPECT_THAT(binary.ptx, AllOf(HasSubstr("mul.rn.f32"), HasSubstr("sqrt.rn.f32"), HasSubstr("div.rn.f32"),
                                Not(HasSubstr("fma")), Not(HasSubstr(".loc"))));
  EXPECT_THAT(compileCuda(kArithmetic, "compute_80", {.lineInfo = true}).ptx, HasSubstr(".loc"));
}

TEST_F(Nvrtc, ReportsEachKernelsResources) {
  const CudaBinary binary = compileCuda(R"(
    extern "C" __global__ void shares(int* x) {
      __shared__ int all[100];
      all[threadIdx.x] = x[0];
      __syncthreads();
      x[1] = all[x[2]];
    }
    extern "C" __global__ void __launch_bounds__(1024, 2) spills(volatile float* x) {
      float kept[64];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) kept[i] = x[i];
      _Pragma("unroll") for (int i = 0; i < 64; ++i) x[i] = kept[63 - i];
    })",
                                        "sm_80");
  ASSERT_EQ(binary.kernels.size(), 2);
  const KernelResources& shares = binary.kernels[0];
  const KernelResources& spills = binary.kernels[1];
  EXPECT_EQ(shares.name, "shares");
  EXPECT_EQ(shares.sharedBytes, 400);
  EXPECT_EQ(shares.stackBytes + shares.spillStoreBytes + spills.sharedBytes, 0);
  EXPECT_EQ(spills.registers, 32);
  EXPECT_GE(std::min({spills.stackBytes, spills.spillStoreBytes, spills.spillLoadBytes}), 32 * 4);
}

TEST_F(Nvrtc, OffersTheEmbeddedHeaders) {
  EXPECT_NO_THROW(compileCuda(R"(
    #define __SIZE_TYPE__ decltype(sizeof 0)
    #include "codegen_templates/library/include/stddef.h")",
                              "compute_80"));
}

TEST_F(Nvrtc, SaysWhoseFaultAFailureIs) {
  EXPECT_THAT([] { compileCuda(kArithmetic, "sm_13"); },
              ThrowsMessage<OptionError>(AllOf(HasSubstr("`sm_13`"), HasSubstr("sm_80, sm_86"))));
  EXPECT_THAT([] { compileCuda("\nint x = y;", "sm_80", {.name = "broken"}); },
              ThrowsMessage<InternalError>(HasSubstr("broken.cu(2)")));
}

TEST_F(Nvrtc, ThreadsGetTheSameBytes) {
  const auto compile = [] { return compileCuda(kArithmetic, "sm_80").cubin; };
  std::future<std::string> other = std::async(std::launch::async, compile);
  const std::string own = compile();
  EXPECT_EQ(own, other.get());
}

}  // namespace
}  // namespace kiln::toolchain
