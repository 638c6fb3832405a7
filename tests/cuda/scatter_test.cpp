// Scatters that use the whole GPU.

#include <algorithm>
#include <cmath>

#include "tests/cuda/grid_fixture.h"

namespace kiln {
namespace {

using testing::HasSubstr;

constexpr const char* kRows = R"(dim N, W, K
  export fn f(at: i64[N], parts: f32[N, W], base: f32[K, W]) -> (added, set) {
    added, set = base, base
    added[at] += parts
    set[at] = parts
    return added, set
  })";

constexpr const char* kSums = R"(dim N
  export fn f(at: i64[N], parts: f32[N], dim K) -> (sums) {
    sums = zeros([K], f32)
    sums[at] += parts
    return sums
  })";

class GpuScatters : public GridFixture {
 protected:
  /// Of `kRows`, against a plain loop.
  void checkRows(const Model& model, const std::vector<int64_t>& at, int64_t rows, int64_t width) {
    SCOPED_TRACE(fmt::format("{} indices into {} x {}", at.size(), rows, width));
    const auto parts = draw<float>(at.size() * width, -50, 50), base = draw<float>(rows * width, -9, 9);
    std::vector<float> sums = base, last = base, added(base.size()), set(base.size());
    for (size_t i = 0; i < parts.size(); ++i) {
      const size_t place = (at[i / width] + rows) % rows * width + i % width;
      sums[place] += last[place] = parts[i];
    }
    ASSERT_EQ(model.call({std::ssize(at), width, rows}, {at.data(), parts.data(), base.data()},
                         {added.data(), set.data()}),
              KILN_OK)
        << model.error();
    EXPECT_EQ(added, sums);
    EXPECT_EQ(set, last);
  }

  /// For an entry with the dim N, indices below `bound`, as many numbers, and one result.
  void checkAgainstCpu(const std::string& text, int64_t count, int64_t bound, size_t inputs, size_t outputs) {
    const auto at = draw<int64_t>(inputs, 0, bound);
    const auto x = draw<double>(inputs, -9, 9);
    std::vector<double> expected(outputs), found(outputs);
    ASSERT_EQ(Model(buildAndLoad(text)).call({count}, {at.data(), x.data()}, {expected.data()}), KILN_OK);
    const Model model(buildWithSmallPieces(text));
    ASSERT_EQ(model.call({count}, {at.data(), x.data()}, {found.data()}), KILN_OK) << model.error();
    EXPECT_EQ(found, expected) << text;
  }
};

TEST_F(GpuScatters, AgreeWithALoopAroundEachThreshold) {
  const Model model(buildForGpus(kRows));
  for (const int64_t count : {0, 7, 8, 256, 257, 2048, 2049, 2304, 2305}) {
    for (const int64_t rows : {512, 513}) checkRows(model, draw<int64_t>(count, -rows, rows), rows, 1);
  }
  for (const int64_t width : {132, 133}) checkRows(model, draw<int64_t>(1030, 0, 3), 9, width);
  checkRows(model, draw<int64_t>(700, 0, 3), 3, 5);
  checkRows(model, draw<int64_t>(700, 0, 3), 3, 0);
}

TEST_F(GpuScatters, SumRunsOfAnyLength) {
  const Model model(buildWithSmallPieces(kRows));
  for (const int64_t count : {16, 17, 64, 65, 256, 257}) {
    for (const int64_t distinct : {1, 3, 50}) checkRows(model, draw<int64_t>(count, 0, distinct), 50, 3);
    checkRows(model, draw<int64_t>(count, 0, 3), 3, 2);
  }
}

TEST_F(GpuScatters, TakeAsManyIndicesAtATimeAsTheBudgetAllows) {
  const runtime::Library library = buildForGpus(kRows);
  constexpr int64_t kCount = 3000;
  // The indices are stored once with their signs resolved.
  for (const uint64_t spare : {2 << 10, 12 << 10}) {
    const Model model(library, {.memory_budget = kCount * 8 + spare});
    checkRows(model, draw<int64_t>(kCount, 0, 600), 600, 2);
    checkRows(model, draw<int64_t>(kCount, 0, 100), 100, 2);
    EXPECT_LE(model.stats().workspace_bytes, kCount * 8 + spare);
  }
}

TEST_F(GpuScatters, ServeOtherSpellings) {
  const auto entry = [](const std::string& shape, const std::string& body) {
    return fmt::format("dim N\nexport fn f(at: i64[{0}], x: f64[{0}]) -> (y) {{\n{1}\nreturn y\n}}", shape,
                       body);
  };
  checkAgainstCpu(entry("3, N", "y = grad(sum(take_along_axis(x, at, 1) ** 2), x)"), 70, 70, 210, 210);
  checkAgainstCpu(entry("3, N", "y = grad(sum(x[:, at[0]] ** 2), x)"), 70, 9, 210, 210);
  checkAgainstCpu(entry("2, N", "y = zeros([7, 7])\ny[at[0], at[1]] += x[0] * x[1]"), 90, 7, 180, 49);
  checkAgainstCpu(entry("N", "y = grad(sum(x[arange(N - 4)[:, None] + arange(5)] ** 2), x)"), 50, 1, 50, 50);
  checkAgainstCpu(entry("N", "y = cumsum(x[:12], 0)\nz = zeros([9])\nz[at] += x\ny[9:0:-1] = z"), 90, 9, 90,
                  12);
  checkAgainstCpu(entry("N",
                        "a = zeros([5], i32)\nb = zeros([9], u8)\na[at] += 1\nb[at] += u8(at * 50)\n"
                        "y = concatenate([f64(a), f64(b)])"),
                  200, 5, 200, 14);
}

TEST_F(GpuScatters, InALoopOfOneBlockAreSharedByItsThreads) {
  checkAgainstCpu(R"(dim N
    export fn f(at: i64[N], x: f64[N]) -> (y) {
      y, seen = x[:40], x[:40] > 7
      for step in range(3) {
        y[at] += x * y[at[::-1]] % 3
        seen[at // 2] = x > 7
        y[at // 4] = where(seen[at], x, step)
      }
      return y
    })",
                  300, 40, 300, 40);
}

TEST_F(GpuScatters, InALoopSortTheSameIndicesOnce) {
  constexpr const char* kText = R"(dim N
    export fn f(at: i64[N], x: f64[N]) -> (y) {
      y = x
      for turn in range(2) {
        moved = (at + turn) % N
        for step in range(3) {
          z = zeros([N])
          z[at] += y
          z[moved] += x
          z[(at + step) % N] += y
          y = z % 7
        }
      }
      return y
    })";
  const runtime::Library library = buildWithSmallPieces(kText, /*loopsOnHost=*/true);
  const auto sorts = [](const GpuRequest& launch) { return launch.name.ends_with("scatter_indices"); };
  EXPECT_EQ(std::ranges::count_if(dryRun(library, {{"N", 100}}).launches(), sorts), 1 + 2 + 6);

  constexpr int64_t kCount = 100;
  const auto at = draw<int64_t>(kCount, 0, kCount);
  const auto x = draw<double>(kCount, 0, 9);
  std::vector<double> expected(kCount), found(kCount);
  ASSERT_EQ(Model(buildAndLoad(kText)).call({kCount}, {at.data(), x.data()}, {expected.data()}), KILN_OK);
  const Model roomy(library);
  ASSERT_EQ(roomy.call({kCount}, {at.data(), x.data()}, {found.data()}), KILN_OK) << roomy.error();
  EXPECT_EQ(found, expected);
  // Then the indices are several chunks, which every step must sort again.
  const Model tight(library, {.memory_budget = static_cast<uint64_t>(roomy.stats().workspace_bytes) - 1});
  ASSERT_EQ(tight.call({kCount}, {at.data(), x.data()}, {found.data()}), KILN_OK) << tight.error();
  EXPECT_EQ(found, expected);
}

TEST_F(GpuScatters, FailAtTheLineOfABadIndex) {
  const Model model(buildForGpus(kSums));
  for (const int64_t size : {10, 1000}) {
    std::vector<int64_t> at = draw<int64_t>(3000, 0, size);
    at[1234] = int64_t{1} << 50;
    at[2345] = size;
    const auto parts = draw<float>(at.size(), 0, 9);
    std::vector<float> sums(size);
    EXPECT_NE(model.call({3000, size}, {at.data(), parts.data()}, {sums.data()}), KILN_OK);
    EXPECT_THAT(model.error(), HasSubstr("model.kiln:4"));
  }
}

TEST_F(GpuScatters, RepeatTheirBits) {
  const Model model(buildForGpus(kSums));
  constexpr int64_t kCount = 20'000;
  const std::vector<float> parts = wave(kCount);
  for (const auto& [size, distinct] : {std::pair{50, 50}, {9000, 9000}, {9000, 1}}) {
    const auto at = draw<int64_t>(kCount, 0, distinct);
    std::vector<double> expected(size);
    for (int64_t i = 0; i < kCount; ++i) expected[at[i]] += parts[i];
    std::vector<float> first(size), second(size);
    const auto call = [&](std::vector<float>& sums) {
      return model.call({kCount, size}, {at.data(), parts.data()}, {sums.data()});
    };
    ASSERT_EQ(call(first), KILN_OK);
    ASSERT_EQ(call(second), KILN_OK);
    EXPECT_EQ(first, second);
    for (int i = 0; i < size; ++i) ASSERT_NEAR(first[i], expected[i], 1e-3);
  }
}

TEST_F(GpuScatters, OfAMillionIndicesLoadLittleForEach) {
  const Model model(buildForGpus(kSums));
  configure([](kiln_standin_config& config) { config.global_races = 0; });
  const auto parts = draw<float>(kMillion, -9, 9);
  for (const int64_t size : {50, 100'000}) {
    const auto at = draw<int64_t>(kMillion, 0, size);
    std::vector<float> expected(size), found(size);
    for (int64_t i = 0; i < kMillion; ++i) expected[at[i]] += parts[i];
    const int64_t loads = growthOf(&kiln_standin_counters::global_loads, [&] {
      return model.call({kMillion, size}, {at.data(), parts.data()}, {found.data()});
    });
    RecordProperty(fmt::format("loads_into_{}", size), std::to_string(loads));
    EXPECT_GE(loads, 2 * kMillion);
    EXPECT_LE(loads, 64 * kMillion);
    EXPECT_EQ(found, expected);
  }
}

TEST_F(GpuScatters, OfAMillionIndicesFillTheGpu) {
  const runtime::Library rows = buildForGpus(kRows);
  for (const auto& [size, width] : {std::pair{10, 1}, {100'000, 1}, {10, 16}}) {
    const GpuLog log = dryRun(rows, {{"N", kMillion}, {"K", size}, {"W", width}});
    int passes = 0;
    for (const GpuRequest& launch : log.launches()) {
      if (launch.name.find("scatter") == std::string::npos || launch.name.ends_with("totals")) continue;
      EXPECT_GE(launch.blocks, kMultiprocessors) << log;
      ++passes;
    }
    EXPECT_GT(passes, 1) << log;
    EXPECT_LE(passes, 24) << log;
  }
}

TEST_F(GpuScatters, OfFewIndicesAreOneLaunch) {
  const runtime::Library library = buildForGpus(kSums);
  for (const int64_t size : {10, 100'000}) {
    const GpuLog log = dryRun(library, {{"N", 2000}, {"K", size}});
    const auto scatters = [](const GpuRequest& launch) {
      return launch.name.find("scatter") != std::string::npos;
    };
    EXPECT_LE(std::ranges::count_if(log.launches(), scatters), 1) << log;
  }
}

TEST_F(GpuScatters, AreNotNeededForTheGradientOfMaxPool) {
  for (const char* window :
       {"[2, 2]", "[3, 2], stride=2, padding=1", "[4, 3], stride=1, padding=1", "2, stride=3"}) {
    const std::string text = fmt::format(R"(dim H
      export fn f(x: f32[2, 3, H, 7]) -> (g) {{ return grad(sum(max_pool(x, {}) ** 2) + sum(x), x) }})",
                                         window);
    const auto x = draw<float>(6 * 9 * 7, -4, 4);
    std::vector<float> expected(x.size()), found(x.size());
    ASSERT_EQ(Model(buildAndLoad(text)).call({9}, {x.data()}, {expected.data()}), KILN_OK);
    ASSERT_EQ(Model(buildForGpus(text)).call({9}, {x.data()}, {found.data()}), KILN_OK);
    EXPECT_EQ(found, expected) << window;
    EXPECT_THAT(inspect({"model.kiln", text}, forStandIn(), {Form::Cuda}),
                testing::Not(HasSubstr("scatter")));
  }
}

TEST_F(GpuScatters, TheGradientOfMaxPoolIsNotCutIntoTiles) {
  const ModelSource source = {"model.kiln", benchmarkModel("conv_train")};
  const std::string kernels = inspect(source, forStandIn(), {Form::Cuda});
  EXPECT_THAT(kernels, testing::Not(testing::ContainsRegex("_scatter_(sort|indices)")));
  EXPECT_THAT(inspect(source, forStandIn(), {Form::Ir}), testing::Not(HasSubstr(" parallel")));
}

}  // namespace
}  // namespace kiln
