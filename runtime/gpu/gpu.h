#pragma once

#include <cstddef>
#include <cstdint>

#include "codegen_templates/cuda/driver_api.h"

namespace kiln::runtime {

enum class GpuMemoryKind : uint8_t { Device, Pinned };

/// A hold on a GPU's primary context, which built libraries and other frameworks use too. NVIDIA's driver is
/// loaded when the first is made. Failures are thrown as Error.
class Gpu {
 public:
  /// Makes the GPU current on this thread while it lasts.
  class Scope {
   public:
    explicit Scope(const Gpu& gpu);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    kn::cuda::Context previous_ = nullptr;
  };

  explicit Gpu(int ordinal);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  /// Null if there is no room.
  std::byte* allocate(GpuMemoryKind kind, size_t bytes) const;
  /// No work may still be using the memory.
  void release(GpuMemoryKind kind, std::byte* memory) const noexcept;

  /// Waits for all streams. A fault is left for their next user to report.
  void synchronize() const noexcept;
  /// Copies beside the work of other streams, and waits for that copy alone. One thread at a time may.
  void upload(void* to, const void* from, size_t bytes);
  /// Copies after the work of all streams, and waits.
  void download(void* to, const void* from, size_t bytes) const;

 private:
  kn::cuda::Device device_ = 0;
  kn::cuda::Context context_ = nullptr;
  kn::cuda::Stream uploads_ = nullptr;
};

}  // namespace kiln::runtime
