#pragma once

#include "codegen_templates/common/types.h"

// What a library uses of NVIDIA's driver, declared without its headers. A test checks each
// row against the toolkit.

namespace kn::cuda {

using Result = int;  // Of the driver or of a library. All mean success by 0.
using Device = int;
using Address = unsigned long long;
using ByteCount = __SIZE_TYPE__;
using Context = struct OpaqueContext*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;

constexpr Result kOutOfMemory = 2;
constexpr Result kNoDevice = 100;
constexpr Result kInvalidContext = 201;
constexpr Result kNoBinaryForGpu = 209;

constexpr int kComputeCapabilityMajor = 75;
constexpr int kComputeCapabilityMinor = 76;
constexpr unsigned kStreamNonBlocking = 1;
constexpr unsigned kEventWithoutTiming = 2;
constexpr unsigned kPinnedForAllContexts = 1;

constexpr int kPointerContext = 1;
constexpr int kPointerMemoryType = 2;
constexpr int kPointerOrdinal = 9;
constexpr int kPointerRangeStart = 11;
constexpr int kPointerRangeSize = 12;
constexpr unsigned kHostMemory = 1;
constexpr unsigned kDeviceMemory = 2;

/// Null, and the handles up to this one, stand for default streams of the current context.
constexpr Address kPerThreadStream = 2;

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
  ROW(cuCtxSynchronize)                                                                               \
  ROW(cuCtxEnablePeerAccess, Context, unsigned)                                                       \
  ROW(cuMemGetInfo_v2, ByteCount*, ByteCount*)                                                        \
  ROW(cuMemAlloc_v2, Address*, ByteCount)                                                             \
  ROW(cuMemFree_v2, Address)                                                                          \
  ROW(cuMemHostAlloc, void**, ByteCount, unsigned)                                                    \
  ROW(cuMemFreeHost, void*)                                                                           \
  ROW(cuPointerGetAttributes, unsigned, int*, void**, Address)                                        \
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
  ROW(cuStreamGetCtx, Stream, Context*)                                                               \
  ROW(cuStreamSynchronize, Stream)                                                                    \
  ROW(cuStreamWaitEvent, Stream, Event, unsigned)                                                     \
  ROW(cuEventCreate, Event*, unsigned)                                                                \
  ROW(cuEventRecord, Event, Stream)                                                                   \
  ROW(cuEventDestroy_v2, Event)

/// How one of the libraries in vendor_table.h reports errors. All zeros stands for the driver.
struct VendorErrors {
  Result outOfMemory;
  const char* (*nameOf)(Result);  ///< It may give null.
};

#define KN_NAME_STATUS(number, name) \
  case number: return #name;

/// A function of the driver or of a library, with its name for messages.
template <class... Parameters>
struct Import {
  Result (*function)(Parameters...);
  const char* name;
  VendorErrors errors;
};

#define KN_DECLARE_IMPORT(symbol, ...) Import<__VA_ARGS__> symbol;

struct DriverApi {
  KN_CUDA_DRIVER_FUNCTIONS(KN_DECLARE_IMPORT)
};

}  // namespace kn::cuda
