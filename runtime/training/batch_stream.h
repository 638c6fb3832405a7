#pragma once

#include <future>

#include "runtime/training/uploader.h"

namespace kiln::runtime {

/// Hands out a data set's batches in order, and reads and uploads one ahead while the caller computes.
class BatchStream {
 public:
  struct Item {
    std::string name;
    std::optional<Batch> batch;
    std::exception_ptr failure;

    /// Gives up the batch, or throws what reading it threw.
    Batch take();
  };

  /// Starts at a batch of an epoch, and reads nothing from `endEpoch` on. Nothing else may use the data
  /// meanwhile.
  BatchStream(Instance& instance, Dataset& data, int64_t epoch, int64_t index, int64_t endEpoch);

  Item next();
  /// Frees all that it holds on the GPUs. The batch that was read ahead stays on the host.
  void releaseDeviceMemory();

 private:
  void readAhead();

  Dataset& data_;
  Uploader uploader_;
  int64_t epoch_;
  int64_t index_;
  int64_t endEpoch_;
  std::future<Item> ahead_;
};

}  // namespace kiln::runtime
