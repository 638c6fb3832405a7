#pragma once

#include <random>

#include "compiler/support/target.h"
#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_fixture.h"

namespace kiln {

/// A test of work that all the blocks of a GPU share.
class GridFixture : public GpuFixture {
 protected:
  static constexpr int64_t kMultiprocessors = 132;
  static constexpr int64_t kMillion = 1 << 20;

  /// A few hundred elements then take as many rounds of launches as millions would.
  static runtime::Library buildWithSmallPieces(const std::string& text, bool loopsOnHost = false) {
    Thresholds thresholds = Target::cuda().thresholds;
    thresholds.mostScannedScatter = 8;
    thresholds.mostPrivateElements = 6;
    thresholds.positionsPerCopy = 4;
    thresholds.longestSummedRun = 4;
    thresholds.sortTile = 20;
    thresholds.shortestScanPart = 16;
    if (loopsOnHost) thresholds.mostBlockWork = thresholds.workPerLaunch = 1;
    const ScratchFolder folder;
    CompiledModel({"model.kiln", text}, forStandIn(), thresholds).writeLibrary(folder / "libm.so", {});
    return runtime::Library(folder / "libm.so");
  }

  /// Whole numbers in [low, high), whose sums are exact in any order.
  template <class T>
  std::vector<T> draw(size_t count, int64_t low, int64_t high) {
    std::vector<T> numbers(count);
    for (T& number : numbers) number = static_cast<T>(low + static_cast<int64_t>(random_() % (high - low)));
    return numbers;
  }

 private:
  std::mt19937_64 random_{7};
};

}  // namespace kiln
