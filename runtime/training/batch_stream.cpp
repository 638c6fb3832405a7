#include "runtime/training/batch_stream.h"

namespace kiln::runtime {

Batch BatchStream::Item::take() {
  if (failure) std::rethrow_exception(failure);
  return std::move(*batch);
}

BatchStream::BatchStream(Dataset& data, int64_t epoch, int64_t index, int64_t endEpoch)
    : data_(data), epoch_(epoch), index_(index), endEpoch_(endEpoch) {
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

void BatchStream::readAhead() {
  if (epoch_ >= endEpoch_) return;
  // Allowing both policies lets training go on, only slower, where no thread can be started.
  const bool inMemory = data_.kind() == Dataset::Kind::Whole;
  const auto policy = inMemory ? std::launch::deferred : std::launch::async | std::launch::deferred;
  ahead_ = std::async(policy, [&data = data_, epoch = epoch_, index = index_] {
    Item item{.name = data.nameOf(epoch, index)};
    try {
      item.batch = data.load(epoch, index);
    } catch (...) {
      item.failure = std::current_exception();
    }
    return item;
  });
}

}  // namespace kiln::runtime
