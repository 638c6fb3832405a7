#include <gtest/gtest.h>

#ifdef KILN_HAS_CUDA_HEADERS
#include <cublas_v2.h>
#include <cuda.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <glob.h>
#include <nvrtc.h>
#include <sys/auxv.h>

#include <string>
#include <type_traits>

#include "codegen_templates/cuda/host/vendors.h"
#include "compiler/toolchain/nvrtc_library.h"
#include "tests/cuda/standin/vendor_api.h"

namespace kiln {
namespace {

/// What the calling convention makes of a type.
// NOLINTBEGIN(bugprone-sizeof-expression): the size of a pointer is meant.
template <class T>
std::string shapeOf() {
  if constexpr (std::is_void_v<T> || !requires { sizeof(T); }) {
    return "opaque";
  } else {
    return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(sizeof(T) * 8);
  }
}
// NOLINTEND(bugprone-sizeof-expression)

/// A pointer may stand for a handle or a device's address; but two pointers must point at the same shape.
template <class Own, class Official>
void expectSameParameter() {
  EXPECT_EQ(shapeOf<Own>(), shapeOf<Official>());
  if constexpr (std::is_pointer_v<Own> && std::is_pointer_v<Official>) {
    using Target = std::remove_pointer_t<Own>;
    if constexpr (!std::is_void_v<Target>) {
      EXPECT_EQ(shapeOf<Target>(), shapeOf<std::remove_pointer_t<Official>>());
    }
    EXPECT_EQ(std::is_const_v<Target>, std::is_const_v<std::remove_pointer_t<Official>>);
  }
}

template <class OwnResult, class... Own, class Result, class... Official>
void expectSameFunction(const char* name, OwnResult (*)(Own...), Result (*)(Official...)) {
  SCOPED_TRACE(name);
  expectSameParameter<OwnResult, Result>();
  (expectSameParameter<Own, Official>(), ...);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EXPECT_DECLARED_AS(name, Type) expectSameFunction(#name, Type{}, decltype(&::name){});
#define EXPANDED_TEXT(name) #name
// The headers redefine a name whose symbol is obsolete, such as cuMemAlloc.
#define EXPECT_FUNCTION(name, ...)          \
  EXPECT_STREQ(#name, EXPANDED_TEXT(name)); \
  expectSameFunction(#name, std::add_pointer_t<int(__VA_ARGS__)>{}, decltype(&::name){});
#define EXPECT_CONSTANT(name, official, ...) EXPECT_EQ(static_cast<int>(name), static_cast<int>(official));

TEST(CudaDeclarations, ALibrarysMatchTheToolkits) {
  using namespace kn;
  using namespace kn::cuda;
  KN_CUDA_DRIVER_FUNCTIONS(EXPECT_FUNCTION)
  KN_CUBLAS_FUNCTIONS(EXPECT_FUNCTION)
  EXPECT_CONSTANT(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY)
  EXPECT_CONSTANT(kNoDevice, CUDA_ERROR_NO_DEVICE)
  EXPECT_CONSTANT(kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU)
  EXPECT_CONSTANT(kBlasAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED)
  EXPECT_CONSTANT(kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
  EXPECT_CONSTANT(kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
  EXPECT_CONSTANT(kStreamNonBlocking, CU_STREAM_NON_BLOCKING)
  EXPECT_CONSTANT(kEventWithoutTiming, CU_EVENT_DISABLE_TIMING)
  EXPECT_CONSTANT(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT)
  EXPECT_CONSTANT(kPinnedForAllContexts, CU_MEMHOSTALLOC_PORTABLE)
  EXPECT_CONSTANT(kPointerContext, CU_POINTER_ATTRIBUTE_CONTEXT)
  EXPECT_CONSTANT(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
  EXPECT_CONSTANT(kPointerOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
  EXPECT_CONSTANT(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
  EXPECT_CONSTANT(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE)
  EXPECT_CONSTANT(kHostMemory, CU_MEMORYTYPE_HOST)
  EXPECT_CONSTANT(kDeviceMemory, CU_MEMORYTYPE_DEVICE)
  EXPECT_EQ(kPerThreadStream, reinterpret_cast<Address>(CU_STREAM_PER_THREAD));
  EXPECT_CONSTANT(kBlasAsStored, CUBLAS_OP_N)
  EXPECT_CONSTANT(kBlasTransposed, CUBLAS_OP_T)
  EXPECT_CONSTANT(kBlasDefaultMath, CUBLAS_DEFAULT_MATH)
  EXPECT_CONSTANT(kBlasTf32Math, CUBLAS_TF32_TENSOR_OP_MATH)
}

TEST(CudaDeclarations, ThoseOfSolversAndTransformsMatchTheToolkits) {
  using namespace kn;
  using namespace kn::cuda;
  KN_CUSOLVER_FUNCTIONS(EXPECT_FUNCTION)
  KN_CUFFT_FUNCTIONS(EXPECT_FUNCTION)
  KN_CUSOLVER_STATUSES(EXPECT_CONSTANT)
  KN_CUFFT_STATUSES(EXPECT_CONSTANT)
  EXPECT_DECLARED_AS(cublasGetStatusString, decltype(VendorErrors::nameOf))
  EXPECT_CONSTANT(kBlasLower, CUBLAS_FILL_MODE_LOWER)
  EXPECT_CONSTANT(kBlasUpper, CUBLAS_FILL_MODE_UPPER)
  EXPECT_CONSTANT(kBlasLeft, CUBLAS_SIDE_LEFT)
  EXPECT_CONSTANT(kBlasRight, CUBLAS_SIDE_RIGHT)
  EXPECT_CONSTANT(kBlasStoredDiagonal, CUBLAS_DIAG_NON_UNIT)
  EXPECT_CONSTANT(kSolverAllocationFailed, CUSOLVER_STATUS_ALLOC_FAILED)
  EXPECT_CONSTANT(kSolverWithVectors, CUSOLVER_EIG_MODE_VECTOR)
  EXPECT_CONSTANT(kFftAllocationFailed, CUFFT_ALLOC_FAILED)
  EXPECT_CONSTANT(kFftSingles, CUFFT_C2C)
  EXPECT_CONSTANT(kFftDoubles, CUFFT_Z2Z)
  EXPECT_CONSTANT(kFftForward, CUFFT_FORWARD)
}

TEST(CudaDeclarations, ThoseOfTheSearchMatchTheSystems) {
  using namespace kn::libc;
  EXPECT_EQ(sizeof(Matches), sizeof(glob_t));
  EXPECT_EQ(offsetof(Matches, count), offsetof(glob_t, gl_pathc));
  EXPECT_EQ(offsetof(Matches, paths), offsetof(glob_t, gl_pathv));
  EXPECT_CONSTANT(kIsPrivileged, AT_SECURE)
  EXPECT_CONSTANT(kProgramPath, AT_EXECFN)
}

TEST(CudaDeclarations, TheStandinsMatchTheToolkits) {
  using namespace standin;
  KILN_STANDIN_FUNCTIONS(EXPECT_FUNCTION)
  KILN_STANDIN_STATUSES(EXPECT_CONSTANT)
  KILN_STANDIN_CONSTANTS(EXPECT_CONSTANT)
  KILN_STANDIN_VENDOR_FUNCTIONS(EXPECT_FUNCTION)
  KILN_STANDIN_VENDOR_CONSTANTS(EXPECT_CONSTANT)
}

TEST(CudaDeclarations, NvrtcsMatchTheToolkits) {
  using Library = toolchain::NvrtcLibrary;
  EXPECT_DECLARED_AS(nvrtcGetErrorString, decltype(Library::getErrorString))
  EXPECT_DECLARED_AS(nvrtcGetNumSupportedArchs, decltype(Library::getNumSupportedArchs))
  EXPECT_DECLARED_AS(nvrtcGetSupportedArchs, decltype(Library::getSupportedArchs))
  EXPECT_DECLARED_AS(nvrtcCreateProgram, decltype(Library::createProgram))
  EXPECT_DECLARED_AS(nvrtcDestroyProgram, decltype(Library::destroyProgram))
  EXPECT_DECLARED_AS(nvrtcCompileProgram, decltype(Library::compileProgram))
  EXPECT_DECLARED_AS(nvrtcGetCUBINSize, decltype(Library::Output::getSize))
  EXPECT_DECLARED_AS(nvrtcGetCUBIN, decltype(Library::Output::get))
  EXPECT_CONSTANT(Library::kOutOfMemory, NVRTC_ERROR_OUT_OF_MEMORY)
  EXPECT_CONSTANT(Library::kBuiltinsMissing, NVRTC_ERROR_BUILTIN_OPERATION_FAILURE)
}

}  // namespace
}  // namespace kiln

#else

TEST(CudaDeclarations, MatchTheToolkits) { GTEST_SKIP() << "the CUDA toolkit's headers were not found"; }

#endif
