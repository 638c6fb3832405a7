#pragma once

#include <chrono>
#include <string_view>
#include <vector>

#include "compiler/driver/compile.h"

namespace kiln::driver {

/// Records how long each stage of a compilation takes.
class StageClock {
 public:
  void restart() { last_ = Clock::now(); }

  /// Charges a stage with the time since the last one ended.
  void finish(std::string_view stage) {
    const Clock::time_point now = Clock::now();
    times_.push_back({std::string(stage), std::chrono::duration<double>(now - last_).count()});
    last_ = now;
  }

  const std::vector<StageTime>& times() const { return times_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point last_ = Clock::now();
  std::vector<StageTime> times_;
};

}  // namespace kiln::driver
