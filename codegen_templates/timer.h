#pragma once

#include "codegen_templates/frame.h"

namespace kn {
namespace {

/// Charges its own lifetime to a kernel, if the frame is timed.
class Timer {
 public:
  [[gnu::always_inline]] Timer(const Frame& frame, int kernel) : times_(frame.times), kernel_(kernel) {
    if (times_ != nullptr) [[unlikely]]
      startTimer(times_[kernel_]);
  }
  [[gnu::always_inline]] ~Timer() {
    if (times_ != nullptr) [[unlikely]]
      stopTimer(times_[kernel_]);
  }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

 private:
  [[gnu::noinline]] static void startTimer(kiln_kernel_time& time) { time.nanoseconds -= nanosecondsNow(); }
  [[gnu::noinline]] static void stopTimer(kiln_kernel_time& time) {
    time.nanoseconds += nanosecondsNow();
    ++time.runs;
  }

  kiln_kernel_time* times_;
  int kernel_;
};

}  // namespace
}  // namespace kn
