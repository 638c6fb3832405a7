#pragma once

#include <memory>

#include "runtime/gpu/gpu.h"

namespace kiln::runtime {

/// Lends blocks of device or pinned memory, and keeps some that come back: the driver takes longer to
/// allocate and free one than most calls take. Any thread may use it, and its blocks may outlive it.
class GpuMemoryPool {
 public:
  enum class Users : uint8_t {
    Finished,  ///< A block's work is over when it comes back.
    Unknown,   ///< It may still be queued on any stream, as that of another framework is.
  };

  GpuMemoryPool(int ordinal, GpuMemoryKind kind, Users users);
  GpuMemoryPool(const GpuMemoryPool&) = delete;
  GpuMemoryPool& operator=(const GpuMemoryPool&) = delete;
  ~GpuMemoryPool();

  Gpu& gpu();

  /// Starts the blocks of a call or a batch. The pool keeps as many bytes as one such round took, and a few
  /// more.
  void startRound();
  /// Null if there is no room.
  std::shared_ptr<std::byte> take(size_t bytes);
  /// Frees the blocks that it keeps, and says whether there were any.
  bool trim();

 private:
  class Store;
  std::shared_ptr<Store> store_;  // Each block that is out shares it.
};

}  // namespace kiln::runtime
