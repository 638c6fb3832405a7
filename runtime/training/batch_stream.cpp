#include "runtime/training/batch_stream.h"

namespace kiln::runtime {

Batch BatchStream::Item::take() {
  if (failure) std::rethrow_exception(failure);
  return std::move(*batch);
}

BatchStream::BatchStream(Instance& instance, Dataset& data, int64_t epoch, int64_t index, int64_t endEpoch)
    : data_(data), uploader_(instance, data), epoch_(epoch), index_(index), endEpoch_(endEpoch) {
  readAhead();
}

BatchStream::Item BatchStream::next() {
  Item item = ahead_.get();
  if (++index_ == data_.batchCount()) {
    index_ = 0;
    ++epoch_;
  }
  readAhead();
  return item;
}

void BatchStream::releaseDeviceMemory() {
  if (ahead_.valid() && ahead_.wait_for(std::chrono::seconds(0)) != std::future_status::deferred) {
    Item item = ahead_.get();
    if (item.batch) item.batch->uploaded.reset();
    std::promise<Item> kept;
    kept.set_value(std::move(item));
    ahead_ = kept.get_future();
  }
  uploader_.releaseDeviceMemory();
}

void BatchStream::readAhead() {
  if (epoch_ >= endEpoch_) return;
  // Allowing both policies lets training go on, only slower, where no thread can be started.
  const bool inMemory = data_.kind() == Dataset::Kind::Whole;
  const auto policy = inMemory ? std::launch::deferred : std::launch::async | std::launch::deferred;
  ahead_ = std::async(policy, [this, epoch = epoch_, index = index_] {
    Item item{.name = data_.nameOf(epoch, index)};
    try {
      item.batch = uploader_.load(epoch, index);
    } catch (...) {
      item.failure = std::current_exception();
    }
    return item;
  });
}

}  // namespace kiln::runtime
