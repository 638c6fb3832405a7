#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace kiln::python {

/// For a thread that has let go of the GIL: runs the handlers of the signals that have arrived, and throws
/// what they raise.
void handleSignals();

/// A model that any of Python's threads may use. They take turns, and let the others run meanwhile.
class SharedModel {
 public:
  explicit SharedModel(Model model) : model_(std::move(model)) {}

  /// What never changes needs no turn.
  const Model& constant() const { return model_; }

  /// Runs `work` without the GIL.
  template <class Work>
  auto use(Work work) {
    const nanobind::gil_scoped_release released;
    return useWithoutGil(work);
  }

  /// The same for a thread that does not hold the GIL.
  template <class Work>
  auto useWithoutGil(Work work) {
    const Turn turn(*this);
    return work(model_);
  }

  /// As `use`, for work that only reads the state, which a signal's handler may do in the middle of a call.
  template <class Work>
  auto read(Work work) {
    return isInOwnCall() ? work(model_) : use(work);
  }

 private:
  class Turn {
   public:
    explicit Turn(SharedModel& shared);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    SharedModel& shared_;
  };

  bool isInOwnCall() const { return user_.load(std::memory_order_relaxed) == std::this_thread::get_id(); }

  Model model_;
  std::timed_mutex mutex_;
  std::atomic<std::thread::id> user_;  // Whose turn it is.
  std::atomic<int> forksAtTurn_ = 0;
};

}  // namespace kiln::python
