#pragma once

#include "tests/cuda/needs_nvrtc.h"
#include "tests/cuda/standin/standin.h"
#include "tests/cuda/standin_options.h"
#include "tests/library/built_model.h"

namespace kiln {

/// A test of libraries built for CUDA, under a fresh stand-in. It must leave nothing behind there.
class GpuFixture : public NeedsNvrtc {
 protected:
  GpuFixture() { kiln_standin_reset(); }

  void TearDown() override {
    const kiln_standin_counters live = counters();
    EXPECT_EQ(live.allocations + live.pinned_allocations + live.modules + live.streams + live.events +
                  live.blas_handles + live.solver_handles + live.fft_plans + live.context_retains,
              0);
    EXPECT_EQ(live.misuses, 0) << kiln_standin_last_fault();
  }

  static runtime::Library buildForGpus(const std::string& text, const CompileOptions& options = {}) {
    return buildAndLoad(text, forStandIn(options));
  }

  static kiln_standin_counters counters() { return kiln_standin_get_counters(); }

  template <class Change>
  static void configure(Change change) {
    kiln_standin_config config = kiln_standin_get_config();
    change(config);
    kiln_standin_configure(&config);
  }

  /// By how much a counter grows during a call that succeeds.
  template <class Call>
  static int64_t growthOf(int64_t kiln_standin_counters::* counter, Call call) {
    const int64_t before = counters().*counter;
    EXPECT_EQ(call(), KILN_OK) << kiln_standin_last_fault();
    return counters().*counter - before;
  }
};

/// Numbers in [-1, 1] that differ from their neighbours.
inline std::vector<float> wave(size_t count) {
  std::vector<float> numbers(count);
  for (size_t i = 0; i < count; ++i) numbers[i] = static_cast<float>(i * 37 % 101) / 50 - 1;
  return numbers;
}

}  // namespace kiln
