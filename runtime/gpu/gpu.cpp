#include "runtime/gpu/gpu.h"

#include <dlfcn.h>

#include <bit>

#include "runtime/error.h"

namespace kiln::runtime {
namespace {

using kn::cuda::Address;
using kn::cuda::DriverApi;
using kn::cuda::Import;

template <class... Parameters>
void importFromDriver(void* library, const char* name, Import<Parameters...>& import) {
  import = {reinterpret_cast<decltype(import.function)>(dlsym(library, name)), name};
  if (!import.function) throw Error(Fault::Device, "NVIDIA's driver is too old to have {}; update it", name);
}

const DriverApi& cudaDriver() {
  static const DriverApi api = [] {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library) throw Error(Fault::Device, "cannot load NVIDIA's driver ({})", dlerror());
    DriverApi imported{};
#define KN_IMPORT(symbol, ...) importFromDriver(library, #symbol, imported.symbol);
    KN_CUDA_DRIVER_FUNCTIONS(KN_IMPORT)
#undef KN_IMPORT
    return imported;
  }();
  return api;
}

void checkDriver(const char* function, kn::cuda::Result result) {
  if (result == 0) return;
  const char* name = nullptr;
  cudaDriver().cuGetErrorName.function(result, &name);
  throw Error(result == kn::cuda::kOutOfMemory ? Fault::Memory : Fault::Device, "{} failed with {}", function,
              name ? name : fmt::format("status {}", result));
}

template <class... Parameters, class... Operands>
void callDriver(const Import<Parameters...>& import, Operands... operands) {
  checkDriver(import.name, import.function(operands...));
}

}  // namespace

// Neither call can fail in a way that the next use of the driver would not report.
Gpu::Scope::Scope(const Gpu& gpu) {
  cudaDriver().cuCtxGetCurrent.function(&previous_);
  cudaDriver().cuCtxSetCurrent.function(gpu.context_);
}

Gpu::Scope::~Scope() { cudaDriver().cuCtxSetCurrent.function(previous_); }

Gpu::Gpu(int ordinal) {
  callDriver(cudaDriver().cuInit, 0);
  callDriver(cudaDriver().cuDeviceGet, &device_, ordinal);
  callDriver(cudaDriver().cuDevicePrimaryCtxRetain, &context_, device_);
}

Gpu::~Gpu() {
  if (uploads_) {
    const Scope scope(*this);
    cudaDriver().cuStreamDestroy_v2.function(uploads_);
  }
  cudaDriver().cuDevicePrimaryCtxRelease_v2.function(device_);
}

std::byte* Gpu::allocate(GpuMemoryKind kind, size_t bytes) const {
  const Scope scope(*this);
  const DriverApi& api = cudaDriver();
  const bool isPinned = kind == GpuMemoryKind::Pinned;
  void* pinned = nullptr;
  Address address = 0;
  const kn::cuda::Result result =
      isPinned ? api.cuMemHostAlloc.function(&pinned, bytes, kn::cuda::kPinnedForAllContexts)
               : api.cuMemAlloc_v2.function(&address, bytes);
  if (result == kn::cuda::kOutOfMemory) return nullptr;
  checkDriver(isPinned ? api.cuMemHostAlloc.name : api.cuMemAlloc_v2.name, result);
  return isPinned ? static_cast<std::byte*>(pinned) : std::bit_cast<std::byte*>(address);
}

void Gpu::release(GpuMemoryKind kind, std::byte* memory) const noexcept {
  const Scope scope(*this);
  kind == GpuMemoryKind::Pinned ? cudaDriver().cuMemFreeHost.function(memory)
                                : cudaDriver().cuMemFree_v2.function(std::bit_cast<Address>(memory));
}

void Gpu::synchronize() const noexcept {
  const Scope scope(*this);
  cudaDriver().cuCtxSynchronize.function();
}

void Gpu::upload(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  const Scope scope(*this);
  if (!uploads_) callDriver(cudaDriver().cuStreamCreate, &uploads_, kn::cuda::kStreamNonBlocking);
  callDriver(cudaDriver().cuMemcpyHtoDAsync_v2, std::bit_cast<Address>(to), from, bytes, uploads_);
  callDriver(cudaDriver().cuStreamSynchronize, uploads_);
}

void Gpu::download(void* to, const void* from, size_t bytes) const {
  if (bytes == 0) return;
  const Scope scope(*this);
  callDriver(cudaDriver().cuCtxSynchronize);
  callDriver(cudaDriver().cuMemcpyDtoHAsync_v2, to, std::bit_cast<Address>(from), bytes, nullptr);
  callDriver(cudaDriver().cuStreamSynchronize, nullptr);
}

}  // namespace kiln::runtime
