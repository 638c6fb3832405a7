// A convolution takes as few chunks as its budget allows.

#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_fixture.h"
#include "tests/support/file_contents.h"

namespace kiln {
namespace {

using GpuConvolutions = GpuFixture;

size_t launchesAndCalls(const GpuLog& log) { return log.launches().size() + log.calls().size(); }

TEST_F(GpuConvolutions, TakeLargeChunksWhereMemoryIsPlentiful) {
  const runtime::Library library = buildForGpus(R"(dim B
    layer1 = Conv(64, 64, [3, 3], padding=1)
    export fn f(x: f32[B, 64, 56, 56]) -> (y) { return layer1(x) })");
  const GpuLog roomy = dryRun(library, {{"B", 64}});
  EXPECT_LE(launchesAndCalls(roomy), 12) << roomy;
  const GpuLog tight = dryRun(library, {{"B", 64}}, {.memory_budget = 128 << 20});
  EXPECT_GT(launchesAndCalls(tight), launchesAndCalls(roomy));
  EXPECT_LE(launchesAndCalls(tight), 48) << tight;
}

TEST_F(GpuConvolutions, TwoLargeNetworksFitInAQueue) {
  const std::string text = readContents("tests/cuda/two_networks.kiln");
  const size_t one = text.find("export fn one"), both = text.find("export fn both");
  const GpuLog log = dryRun(buildForGpus(text.substr(0, one) + text.substr(both)), {{"B", 64}});
  EXPECT_LT(launchesAndCalls(log), 1000) << log;
}

}  // namespace
}  // namespace kiln
