#pragma once

#include <map>

#include "runtime/gpu/memory_pool.h"
#include "runtime/training/dataset.h"

namespace kiln::runtime {

/// Reads a data set's batches into pinned memory, and copies them to an instance's GPUs beside the work that
/// is running there. One thread at a time may use it.
class Uploader {
 public:
  Uploader(Instance& instance, Dataset& data);

  /// A batch for which there is no room on the GPUs stays on the host, as does any batch of a CPU's model.
  Batch load(int64_t epoch, int64_t index);
  /// Frees what it holds on the GPUs, apart from the copies that batches own.
  void releaseDeviceMemory();

 private:
  Tensor allocatePinned(DType dtype, Shape shape);
  std::optional<Inputs> upload(const Inputs& inputs);
  std::optional<Tensor> upload(const Tensor& tensor, int gpu, bool isPageable);
  void uploadInPieces(Gpu& gpu, std::byte* to, std::span<const std::byte> from);

  Dataset& data_;
  std::vector<int32_t> gpus_;  // Of each argument, or -1.
  std::map<int, GpuMemoryPool> pools_;
  std::optional<GpuMemoryPool> pinned_;
  std::map<size_t, Tensor> constants_;  // The copies of the arguments that all batches share.
};

}  // namespace kiln::runtime
