#pragma once

#include "runtime/training/metrics.h"

namespace kiln::runtime {

/// An entry's metrics over all the batches of a validation. Each term of a tally is weighted by its own
/// count, and all else by the batch's examples.
class PooledMeans {
 public:
  void add(std::span<const NamedTensor> results, int64_t examples);
  Means means() const;

 private:
  struct Term {
    double sum = 0;
    double weight = 0;
  };

  int64_t examples_ = 0;
  std::vector<std::vector<Term>> metrics_;
};

}  // namespace kiln::runtime
