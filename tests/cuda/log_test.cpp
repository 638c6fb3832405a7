// The stand-in's log, and its mode that runs nothing.

#include "tests/cuda/dry_run.h"
#include "tests/cuda/gpu_fixture.h"

namespace kiln {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Field;
using testing::HasSubstr;

using StandinLog = GpuFixture;

TEST_F(StandinLog, HasALineForEachCopyLaunchAndWait) {
  const ScratchFolder folder;
  const std::string path = folder / "log.jsonl";
  const Model model(buildForGpus("export fn f(x: f32[5000]) -> (y) { return exp(x) }"));
  configure([&](kiln_standin_config& config) { config.log = path.c_str(); });
  const std::vector<float> x(5000);
  std::vector<float> y(5000);
  ASSERT_EQ(model.call({}, {x.data()}, {y.data()}), KILN_OK);
  EXPECT_THAT(y, testing::Each(1));

  const GpuLog log = GpuLog::read(path);
  ASSERT_EQ(log.launches().size(), 1) << log;
  EXPECT_EQ(log.launches()[0].blocks, counters().blocks);
  EXPECT_EQ(log.launches()[0].threads, 256 * counters().blocks);
  for (const char* direction : {"to_device", "to_host"}) {
    EXPECT_THAT(log.requests,
                Contains(AllOf(Field(&GpuRequest::name, direction), Field(&GpuRequest::bytes, 20000))));
  }
  EXPECT_EQ(log.requests.back().kind, GpuRequest::Kind::Wait);
}

TEST_F(StandinLog, ACallThatMayFailWaitsOnceForSmallResults) {
  const runtime::Library library =
      buildForGpus("dim N\nexport fn f(x: f32[N], at: i64[N]) -> (y) { return x[at] }");
  EXPECT_EQ(dryRun(library, {{"N", 16384}}).waits(), 1);
  EXPECT_EQ(dryRun(library, {{"N", 16385}}).waits(), 2);
}

TEST_F(StandinLog, ADryRunCountsWhatTheHostCouldNeitherHoldNorRun) {
  const GpuLog log = dryRun(buildForGpus(R"(dim N
    export fn f(x: f32[N, 64]) -> (y) {
      square = x @ x.T
      return sum(square @ square)
    })"),
                            {{"N", 80'000}});
  EXPECT_THAT(log.calls(), Contains(Field(&GpuRequest::name, HasSubstr("gemm")))) << log;
  EXPECT_EQ(log.waits(), 1);
}

}  // namespace
}  // namespace kiln
