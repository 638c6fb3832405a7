#pragma once

#include "codegen_templates/cpu/frame.h"

namespace kn {
namespace {

/// Charges its own lifetime to a kernel, if the frame is timed.
class Stopwatch {
 public:
  [[gnu::always_inline]] Stopwatch(const Frame& frame, int kernel) : times_(frame.times), kernel_(kernel) {
    if (times_ != nullptr) [[unlikely]]
      start(times_[kernel_]);
  }
  [[gnu::always_inline]] ~Stopwatch() {
    if (times_ != nullptr) [[unlikely]]
      stop(times_[kernel_]);
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;

 private:
  [[gnu::noinline]] static void start(kiln_kernel_time& time) { time.nanoseconds -= nanosecondsNow(); }
  [[gnu::noinline]] static void stop(kiln_kernel_time& time) {
    time.nanoseconds += nanosecondsNow();
    ++time.runs;
  }

  kiln_kernel_time* times_;
  int kernel_;
};

}  // namespace
}  // namespace kn
