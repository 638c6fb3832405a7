#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <optional>

#include "python/native/entry.h"

namespace kiln::python {

/// The two C functions through which nutpie's threads evaluate a model, without the GIL.
///
/// All of its chains share one `user_data`, which points to the address of this object. So this keeps an
/// instance of the model for each thread.
class NutpieCallbacks {
 public:
  /// Two entries of one instance. Each takes a point, `f64[n]`, and gives results that are all `f64`.
  struct Entries {
    Entry logp;    ///< The log density and its gradient.
    Entry values;  ///< What the trace records.
  };

  explicit NutpieCallbacks(const std::vector<std::pair<Entry, Entry>>& instances);

  /// The shapes of the results of `values`. A row of the trace holds them one after another.
  const std::vector<Shape>& valueShapes() const { return valueShapes_; }

  /// Throws the error of the first call that failed, if there was one. nutpie cannot be told to stop
  /// from a callback, so whoever waits for it must keep asking this.
  void throwFailure();
  /// Frees the instances. A chain that nutpie has left running then only diverges.
  void close();

  static int logp(size_t size, const double* point, double* gradient, double* logp, void* userData) noexcept;
  static int expand(size_t size, size_t rowSize, const double* point, double* row, void* userData) noexcept;

 private:
  /// Has its cache lines to itself, since each call writes to the mutex.
  struct alignas(128) Slot {
    std::mutex mutex;
    std::optional<Entries> entries;  // Empty once closed.
  };

  /// Gives false if `work` threw, or this is closed.
  template <class Work>
  bool withFreeInstance(Work work) noexcept;

  std::deque<Slot> slots_;
  std::vector<Shape> valueShapes_;
  std::mutex failureMutex_;
  std::exception_ptr failure_;
};

}  // namespace kiln::python
