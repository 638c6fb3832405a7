#include "runtime/training/uploader.h"

#include <algorithm>

#include "runtime/machine.h"

namespace kiln::runtime {

Uploader::Uploader(Instance& instance, Dataset& data) : data_(data) {
  if (!takesDeviceMemory(instance.descriptor())) return;
  gpus_ = instance.findGpus(data.entry()).ofArguments;
  for (const int gpu : gpus_) {
    if (gpu < 0) continue;
    pools_.try_emplace(gpu, gpu, GpuMemoryKind::Device, GpuMemoryPool::Users::Finished);
    if (!pinned_) pinned_.emplace(gpu, GpuMemoryKind::Pinned, GpuMemoryPool::Users::Finished);
  }
}

Batch Uploader::load(int64_t epoch, int64_t index) {
  if (!pinned_) return data_.load(epoch, index, {});
  pinned_->startRound();
  Batch batch = data_.load(epoch, index,
                           [&](DType dtype, Shape shape) { return allocatePinned(dtype, std::move(shape)); });
  batch.uploaded = upload(batch.inputs);
  return batch;
}

void Uploader::releaseDeviceMemory() {
  constants_.clear();
  for (auto& [gpu, pool] : pools_) pool.trim();
}

/// The host reads scalars itself. Pinned pages cannot be reclaimed, so they never take most of what is left.
Tensor Uploader::allocatePinned(DType dtype, Shape shape) {
  constexpr int64_t kLeastChecked = int64_t{64} << 20;
  const std::optional<int64_t> bytes = byteCount(shape, sizeOf(dtype));
  if (pinned_ && !shape.empty() && bytes && (*bytes < kLeastChecked || *bytes <= availableMemory() / 2)) {
    if (std::shared_ptr<std::byte> memory = pinned_->take(*bytes))
      return {dtype, std::move(shape), std::move(memory)};
  }
  return {dtype, std::move(shape)};
}

std::optional<Inputs> Uploader::upload(const Inputs& inputs) {
  for (auto& [gpu, pool] : pools_) pool.startRound();
  Inputs uploaded = inputs;
  uploaded.isOnDevice = true;
  for (size_t i = 0; i < gpus_.size(); ++i) {
    Tensor& tensor = uploaded.arguments[i];
    if (gpus_[i] < 0) continue;
    if (const auto constant = constants_.find(i); constant != constants_.end()) {
      tensor = constant->second;
      continue;
    }
    std::optional<Tensor> copy = upload(tensor, gpus_[i], data_.isConstant(i));
    if (!copy) return std::nullopt;
    tensor = std::move(*copy);
    if (data_.isConstant(i)) constants_.emplace(i, tensor);
  }
  return uploaded;
}

std::optional<Tensor> Uploader::upload(const Tensor& tensor, int gpu, bool isPageable) {
  GpuMemoryPool& pool = pools_.at(gpu);
  std::shared_ptr<std::byte> memory = pool.take(tensor.bytes().size());
  if (!memory) return std::nullopt;
  if (isPageable) {
    uploadInPieces(pool.gpu(), memory.get(), tensor.bytes());
  } else {
    pool.gpu().upload(memory.get(), tensor.bytes().data(), tensor.bytes().size());
  }
  return Tensor(tensor.dtype(), tensor.shape(), std::move(memory));
}

/// What all batches share may be the whole data set, which is not worth holding twice.
void Uploader::uploadInPieces(Gpu& gpu, std::byte* to, std::span<const std::byte> from) {
  constexpr size_t kPieceBytes = size_t{16} << 20;
  const Tensor staging =
      allocatePinned(DType::U8, {static_cast<int64_t>(std::min(from.size(), kPieceBytes))});
  for (size_t done = 0; done < from.size(); done += kPieceBytes) {
    const auto piece = from.subspan(done, std::min(kPieceBytes, from.size() - done));
    std::ranges::copy(piece, staging.bytes().begin());
    gpu.upload(to + done, staging.bytes().data(), piece.size());
  }
}

}  // namespace kiln::runtime
