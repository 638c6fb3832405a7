#pragma once

#include <cstddef>
#include <cstdint>

// The part of NVIDIA's interface that the stand-in has. It is written apart from the declarations that
// generated libraries use, so that one mistake cannot hide another; a test compares both with the toolkit's.

namespace kiln::standin {

// No handle is ever issued twice, so a stale one is always noticed.
enum class ContextHandle : uintptr_t {};
enum class ModuleHandle : uintptr_t {};
enum class FunctionHandle : uintptr_t {};
enum class StreamHandle : uintptr_t {};
enum class EventHandle : uintptr_t {};
enum class BlasHandle : uintptr_t {};
enum class SolverHandle : uintptr_t {};
using Address = uint64_t;

// These name streams of the current context. A null handle is the first.
constexpr StreamHandle kLegacyStream{1};
constexpr StreamHandle kPerThreadStream{2};

#define KILN_STANDIN_STATUSES(X)                                                                        \
  X(kSuccess, CUDA_SUCCESS, 0, "no error")                                                              \
  X(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1, "invalid argument")                                     \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2, "out of memory")                                         \
  X(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3, "initialization error")                             \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                         \
  X(kInvalidDevice, CUDA_ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                           \
  X(kInvalidImage, CUDA_ERROR_INVALID_IMAGE, 200, "device kernel image is invalid")                     \
  X(kInvalidContext, CUDA_ERROR_INVALID_CONTEXT, 201, "invalid device context")                         \
  X(kNoBinary, CUDA_ERROR_NO_BINARY_FOR_GPU, 209,                                                       \
    "no kernel image is available for execution on the device")                                         \
  X(kPeerUnsupported, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217, "peer access is not supported")          \
  X(kInvalidPtx, CUDA_ERROR_INVALID_PTX, 218, "a PTX JIT compilation failed")                           \
  X(kInvalidHandle, CUDA_ERROR_INVALID_HANDLE, 400, "invalid resource handle")                          \
  X(kNotFound, CUDA_ERROR_NOT_FOUND, 500, "named symbol not found")                                     \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700, "an illegal memory access was encountered")       \
  X(kPeerAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704, "peer access is already enabled") \
  X(kContextDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709, "context is destroyed")                    \
  X(kMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS, 716, "misaligned address")                       \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719, "unspecified launch failure")                         \
  X(kNotSupported, CUDA_ERROR_NOT_SUPPORTED, 801, "operation not supported")                            \
  X(kUnknown, CUDA_ERROR_UNKNOWN, 999, "unknown error")

#define KILN_STANDIN_CONSTANTS(X)                                                         \
  X(kMaxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                    \
  X(kMaxBlockX, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                   \
  X(kMaxBlockY, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, 3)                                   \
  X(kMaxBlockZ, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 4)                                   \
  X(kMaxGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                     \
  X(kMaxGridY, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6)                                     \
  X(kMaxGridZ, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7)                                     \
  X(kMaxSharedPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 8)               \
  X(kWarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                         \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                       \
  X(kMaxThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39) \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                   \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                   \
  X(kStreamNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                        \
  X(kEventBlockingSync, CU_EVENT_BLOCKING_SYNC, 1)                                        \
  X(kEventDisableTiming, CU_EVENT_DISABLE_TIMING, 2)                                      \
  X(kHostAllocPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                                      \
  X(kPointerContext, CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                     \
  X(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                              \
  X(kPointerOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                              \
  X(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                        \
  X(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                               \
  X(kHostMemory, CU_MEMORYTYPE_HOST, 1)                                                   \
  X(kDeviceMemory, CU_MEMORYTYPE_DEVICE, 2)                                               \
  X(kBlasNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED, 1)                                \
  X(kBlasAllocFailed, CUBLAS_STATUS_ALLOC_FAILED, 3)                                      \
  X(kBlasInvalidValue, CUBLAS_STATUS_INVALID_VALUE, 7)                                    \
  X(kBlasExecutionFailed, CUBLAS_STATUS_EXECUTION_FAILED, 13)                             \
  X(kBlasAsIs, CUBLAS_OP_N, 0)                                                            \
  X(kBlasTransposed, CUBLAS_OP_T, 1)                                                      \
  X(kBlasConjugated, CUBLAS_OP_C, 2)                                                      \
  X(kBlasDefaultMath, CUBLAS_DEFAULT_MATH, 0)                                             \
  X(kBlasPedanticMath, CUBLAS_PEDANTIC_MATH, 2)                                           \
  X(kBlasTf32Math, CUBLAS_TF32_TENSOR_OP_MATH, 3)                                         \
  X(kBlasNoReducedPrecision, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION, 16)        \
  X(kMajorVersion, MAJOR_VERSION, 0)

#define KILN_STANDIN_GEMM(X, name, T, Int)                                                             \
  X(name, BlasHandle, int, int, Int, Int, Int, const T*, Address, Int, int64_t, Address, Int, int64_t, \
    const T*, Address, Int, int64_t, Int)

#define KILN_STANDIN_FUNCTIONS(X)                                                                         \
  X(cuInit, unsigned)                                                                                     \
  X(cuDriverGetVersion, int*)                                                                             \
  X(cuGetErrorName, int, const char**)                                                                    \
  X(cuGetErrorString, int, const char**)                                                                  \
  X(cuGetExportTable, const void**, const void*)                                                          \
  X(cuDeviceGetCount, int*)                                                                               \
  X(cuDeviceGet, int*, int)                                                                               \
  X(cuDeviceGetName, char*, int, int)                                                                     \
  X(cuDeviceGetAttribute, int*, int, int)                                                                 \
  X(cuDeviceTotalMem_v2, size_t*, int)                                                                    \
  X(cuDeviceCanAccessPeer, int*, int, int)                                                                \
  X(cuDevicePrimaryCtxRetain, ContextHandle*, int)                                                        \
  X(cuDevicePrimaryCtxRelease_v2, int)                                                                    \
  X(cuCtxGetCurrent, ContextHandle*)                                                                      \
  X(cuCtxSetCurrent, ContextHandle)                                                                       \
  X(cuCtxSynchronize)                                                                                     \
  X(cuCtxEnablePeerAccess, ContextHandle, unsigned)                                                       \
  X(cuMemGetInfo_v2, size_t*, size_t*)                                                                    \
  X(cuMemAlloc_v2, Address*, size_t)                                                                      \
  X(cuMemFree_v2, Address)                                                                                \
  X(cuMemHostAlloc, void**, size_t, unsigned)                                                             \
  X(cuMemFreeHost, void*)                                                                                 \
  X(cuPointerGetAttributes, unsigned, int*, void**, Address)                                              \
  X(cuMemcpyHtoDAsync_v2, Address, const void*, size_t, StreamHandle)                                     \
  X(cuMemcpyDtoHAsync_v2, void*, Address, size_t, StreamHandle)                                           \
  X(cuMemcpyDtoDAsync_v2, Address, Address, size_t, StreamHandle)                                         \
  X(cuMemcpyPeerAsync, Address, ContextHandle, Address, ContextHandle, size_t, StreamHandle)              \
  X(cuMemsetD8Async, Address, unsigned char, size_t, StreamHandle)                                        \
  X(cuModuleLoadData, ModuleHandle*, const void*)                                                         \
  X(cuModuleUnload, ModuleHandle)                                                                         \
  X(cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                                      \
  X(cuModuleGetGlobal_v2, Address*, size_t*, ModuleHandle, const char*)                                   \
  X(cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    StreamHandle, void**, void**)                                                                         \
  X(cuStreamCreate, StreamHandle*, unsigned)                                                              \
  X(cuStreamDestroy_v2, StreamHandle)                                                                     \
  X(cuStreamGetCtx, StreamHandle, ContextHandle*)                                                         \
  X(cuStreamSynchronize, StreamHandle)                                                                    \
  X(cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                                               \
  X(cuEventCreate, EventHandle*, unsigned)                                                                \
  X(cuEventRecord, EventHandle, StreamHandle)                                                             \
  X(cuEventDestroy_v2, EventHandle)                                                                       \
  X(cublasGetProperty, int, int*)                                                                         \
  X(cublasCreate_v2, BlasHandle*)                                                                         \
  X(cublasDestroy_v2, BlasHandle)                                                                         \
  X(cublasSetStream_v2, BlasHandle, StreamHandle)                                                         \
  X(cublasSetMathMode, BlasHandle, int)                                                                   \
  KILN_STANDIN_GEMM(X, cublasSgemmStridedBatched, float, int)                                             \
  KILN_STANDIN_GEMM(X, cublasDgemmStridedBatched, double, int)                                            \
  KILN_STANDIN_GEMM(X, cublasSgemmStridedBatched_64, float, int64_t)                                      \
  KILN_STANDIN_GEMM(X, cublasDgemmStridedBatched_64, double, int64_t)

#define KILN_STANDIN_STATUS(name, official, value, text) name = (value),
enum Status : int { KILN_STANDIN_STATUSES(KILN_STANDIN_STATUS) };
#undef KILN_STANDIN_STATUS

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_STANDIN_CONSTANT(name, official, value) constexpr int name = (value);
KILN_STANDIN_CONSTANTS(KILN_STANDIN_CONSTANT)
#undef KILN_STANDIN_CONSTANT

}  // namespace kiln::standin
