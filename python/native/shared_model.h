#pragma once

#include <kiln/runtime.h>
#include <nanobind/nanobind.h>

#include <mutex>

namespace kiln::python {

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
    const std::scoped_lock turn(mutex_);
    return work(model_);
  }

 private:
  Model model_;
  std::mutex mutex_;
};

}  // namespace kiln::python
