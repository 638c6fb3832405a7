#pragma once

#include "codegen_templates/common/types.h"

// What a library uses of NVIDIA's driver and of cuBLAS, declared without their headers. A test checks each
// row against the toolkit.

namespace kn::cuda {

using Result = int;  // Of the driver or of cuBLAS. Both mean success by 0.
using Device = int;
using Address = unsigned long long;
using ByteCount = __SIZE_TYPE__;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Blas = struct OpaqueBlas*;

constexpr Result kOutOfMemory = 2;
constexpr Result kNoDevice = 100;
constexpr Result kNoBinaryForGpu = 209;
constexpr Result kBlasAllocationFailed = 3;

constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr int kBlasAsStored = 0;
constexpr int kBlasTransposed = 1;
constexpr int kBlasDefaultMath = 0;
constexpr int kBlasTf32Math = 3;

/// Each row is a symbol and its parameters.
#define KN_CUDA_DRIVER_FUNCTIONS(ROW)                                                                 \
  ROW(cuInit, unsigned)                                                                               \
  ROW(cuDriverGetVersion, int*)                                                                       \
  ROW(cuGetErrorName, Result, const char**)                                                           \
  ROW(cuGetErrorString, Result, const char**)                                                         \
  ROW(cuDeviceGetCount, int*)                                                                         \
  ROW(cuDeviceGet, Device*, int)                                                                      \
  ROW(cuDeviceGetAttribute, int*, int, Device)                                                        \
  ROW(cuDeviceCanAccessPeer, int*, Device, Device)                                                    \
  ROW(cuDevicePrimaryCtxRetain, Context*, Device)                                                     \
  ROW(cuDevicePrimaryCtxRelease_v2, Device)                                                           \
  ROW(cuCtxGetCurrent, Context*)                                                                      \
  ROW(cuCtxSetCurrent, Context)                                                                       \
  ROW(cuCtxEnablePeerAccess, Context, unsigned)                                                       \
  ROW(cuMemGetInfo_v2, ByteCount*, ByteCount*)                                                        \
  ROW(cuMemAlloc_v2, Address*, ByteCount)                                                             \
  ROW(cuMemFree_v2, Address)                                                                          \
  ROW(cuMemcpyHtoDAsync_v2, Address, const void*, ByteCount, Stream)                                  \
  ROW(cuMemcpyDtoHAsync_v2, void*, Address, ByteCount, Stream)                                        \
  ROW(cuMemcpyDtoDAsync_v2, Address, Address, ByteCount, Stream)                                      \
  ROW(cuMemcpyPeerAsync, Address, Context, Address, Context, ByteCount, Stream)                       \
  ROW(cuModuleLoadData, Module*, const void*)                                                         \
  ROW(cuModuleUnload, Module)                                                                         \
  ROW(cuModuleGetFunction, Function*, Module, const char*)                                            \
  ROW(cuLaunchKernel, Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      Stream, void**, void**)                                                                         \
  ROW(cuStreamCreate, Stream*, unsigned)                                                              \
  ROW(cuStreamDestroy_v2, Stream)                                                                     \
  ROW(cuStreamSynchronize, Stream)                                                                    \
  ROW(cuStreamWaitEvent, Stream, Event, unsigned)                                                     \
  ROW(cuEventCreate, Event*, unsigned)                                                                \
  ROW(cuEventRecord, Event, Stream)                                                                   \
  ROW(cuEventDestroy_v2, Event)

#define KN_CUBLAS_FUNCTIONS(ROW)                                                                           \
  ROW(cublasCreate_v2, Blas*)                                                                              \
  ROW(cublasDestroy_v2, Blas)                                                                              \
  ROW(cublasSetStream_v2, Blas, Stream)                                                                    \
  ROW(cublasSetMathMode, Blas, int)                                                                        \
  ROW(cublasSgemmStridedBatched_64, Blas, int, int, i64, i64, i64, const f32*, const f32*, i64, long long, \
      const f32*, i64, long long, const f32*, f32*, i64, long long, i64)                                   \
  ROW(cublasDgemmStridedBatched_64, Blas, int, int, i64, i64, i64, const f64*, const f64*, i64, long long, \
      const f64*, i64, long long, const f64*, f64*, i64, long long, i64)

/// A function of one of those libraries, with its name for messages.
template <class... Parameters>
struct Import {
  Result (*function)(Parameters...);
  const char* name;
};

#define KN_DECLARE_IMPORT(symbol, ...) Import<__VA_ARGS__> symbol;

struct DriverApi {
  KN_CUDA_DRIVER_FUNCTIONS(KN_DECLARE_IMPORT)
};

struct BlasApi {
  KN_CUBLAS_FUNCTIONS(KN_DECLARE_IMPORT)
};

#undef KN_DECLARE_IMPORT

}  // namespace kn::cuda
