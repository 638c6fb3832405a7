#pragma once

#include "codegen_templates/cuda/host/driver.h"
#include "codegen_templates/cuda/host/gpu_call.h"
#include "codegen_templates/cuda/host/vendors.h"

namespace kn::cuda {

KN_INLINE Address addressOf(const void* pointer) { return reinterpret_cast<Address>(pointer); }

namespace {

/// One of a model's devices. Nothing here is shared with another, even one on the same GPU, but the context.
/// Its functions make that context current, and leave errors with the driver.
struct Gpu {
  void open(i64 boundTo) {
    Driver& api = *driver;
    ordinal = static_cast<int>(boundTo);
    api(api.cuDeviceGet, &device, ordinal);
    api(api.cuDevicePrimaryCtxRetain, &context, device);
    enter();
    api(api.cuStreamCreate, &stream, kStreamNonBlocking);
    api(api.cuEventCreate, &event, kEventWithoutTiming);
    loadModule();
    for (int i = 0; i < kGpuCode.kernelCount; ++i)
      api(api.cuModuleGetFunction, &kernels[i], module, kGpuCode.kernels[i]);
    vendors.open(api, stream);
  }

  void close() {
    if (context == nullptr) return;
    releaseWorkspace();
    const Driver& api = *driver;
    if (lasting != nullptr) Driver::anyway(api.cuMemFree_v2, addressOf(lasting));
    if (inbox != nullptr) Driver::anyway(api.cuMemFreeHost, inbox);
    vendors.close();
    if (module != nullptr) Driver::anyway(api.cuModuleUnload, module);
    if (event != nullptr) Driver::anyway(api.cuEventDestroy_v2, event);
    if (stream != nullptr) Driver::anyway(api.cuStreamDestroy_v2, stream);
    Driver::anyway(api.cuDevicePrimaryCtxRelease_v2, device);
  }

  void enter() const { (*driver)(driver->cuCtxSetCurrent, context); }

  /// Without it, the driver copies through the host.
  void tryPeerAccess(const Gpu& other) const {
    int isPossible = 0;
    if (other.context != context) (*driver)(driver->cuDeviceCanAccessPeer, &isPossible, device, other.device);
    enter();
    if (isPossible != 0) driver->ask(driver->cuCtxEnablePeerAccess, other.context, 0);
  }

  i64 freeBytes() const {
    ByteCount free = 0;
    ByteCount total = 0;
    enter();
    (*driver)(driver->cuMemGetInfo_v2, &free, &total);
    return static_cast<i64>(free);
  }

  /// Null if the GPU is full, which is left for the caller to explain.
  u8* allocate(i64 bytes) const {
    Address address = 0;
    enter();
    const Result result = driver->ask(driver->cuMemAlloc_v2, &address, bytes);
    if (result != kOutOfMemory) driver->check(driver->cuMemAlloc_v2.name, result);
    return result == 0 ? __builtin_bit_cast(u8*, address) : nullptr;
  }

  void releaseWorkspace() {
    Driver::anyway(driver->cuCtxSetCurrent, context);
    if (workspace != nullptr) Driver::anyway(driver->cuMemFree_v2, addressOf(workspace));
    vendors.releaseMemory(*driver);
    workspace = nullptr;
    heldBytes = 0;
  }

  void upload(void* to, const void* from, i64 bytes) const {
    enter();
    if (bytes > 0) (*driver)(driver->cuMemcpyHtoDAsync_v2, addressOf(to), from, bytes, stream);
  }

  void download(void* to, const void* from, i64 bytes) const {
    enter();
    if (bytes > 0) (*driver)(driver->cuMemcpyDtoHAsync_v2, to, addressOf(from), bytes, stream);
  }

  /// Between this GPU and itself, or another.
  void copy(void* to, Context toContext, const void* from, Context fromContext, i64 bytes) const {
    enter();
    if (bytes <= 0) return;
    if (toContext == fromContext) {
      (*driver)(driver->cuMemcpyDtoDAsync_v2, addressOf(to), addressOf(from), bytes, stream);
    } else {
      (*driver)(driver->cuMemcpyPeerAsync, addressOf(to), toContext, addressOf(from), fromContext, bytes,
                stream);
    }
  }

  void finish() const {
    enter();
    (*driver)(driver->cuStreamSynchronize, stream);
  }

  /// After an error, so that nothing still touches the caller's memory. False if the GPU itself has failed.
  bool drain() const {
    return Driver::anyway(driver->cuCtxSetCurrent, context) == 0 &&
           Driver::anyway(driver->cuStreamSynchronize, stream) == 0;
  }

  Driver* driver;
  int number;  ///< Among the model's devices.
  Function* kernels;
  int ordinal;
  Device device;
  Context context;
  Stream stream;
  Event event;  ///< For the caller's stream.
  Module module;
  Vendors vendors;
  u8* lasting;  ///< The control block, the tables, and then the state.
  u8* tables;
  u8* workspace;  ///< It is followed by the copies of arguments and results.
  i64 heldBytes;  ///< Of the workspace and those copies.
  /// Pinned memory for the control block, and then for small values. The host waits for each copy to any
  /// other.
  void* inbox;
  u8* inboxValues;

 private:
  /// The driver knows best which image suits the GPU, and compiles the PTX if none does.
  void loadModule() {
    Driver& api = *driver;
    Result result = kNoBinaryForGpu;
    for (int i = 0; i < kGpuCode.imageCount && result != 0 && result != kOutOfMemory; ++i)
      result = api.ask(api.cuModuleLoadData, &module, kGpuCode.images[i]);
    if (result == 0) return;
    module = nullptr;
    int major = 0;
    int minor = 0;
    int version = 0;
    Driver::anyway(api.cuDeviceGetAttribute, &major, kComputeCapabilityMajor, device);
    Driver::anyway(api.cuDeviceGetAttribute, &minor, kComputeCapabilityMinor, device);
    Driver::anyway(api.cuDriverGetVersion, &version);
    api.check(api.cuModuleLoadData.name, result);
    if (result == kOutOfMemory) return;
    api.addToMessage() << "; the kernels were built for " << kGpuCode.architectures
                       << ", and cuda:" << i64{ordinal} << " is sm_" << i64{major * 10 + minor}
                       << " with a driver for CUDA " << i64{version / 1000} << '.' << i64{version % 1000 / 10}
                       << ": add it to `--cuda-arch`, or update the driver";
  }
};

}  // namespace
}  // namespace kn::cuda
