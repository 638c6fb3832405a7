#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>

#include "tests/library/built_model.h"

namespace kiln {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Calls, RefuseBadArgumentsAndThenWork) {
  const Model model(
      buildAndLoad("dim N, B\nexport fn f(x: f64[N], y: f64[N - 1, B]) -> (z) { return x + sum(y) }",
                   {.dims = {{"B", 1}}}));
  double x[] = {1, 2};
  const double y[] = {10};
  double z[2] = {};
  const auto refusal = [&](kiln_status status) { return status != KILN_OK ? model.error() : "accepted"; };
  EXPECT_EQ(refusal(model.call({-2, 1}, {x, y}, {z})), "`f` was given N=-2, but a dim cannot be negative");
  EXPECT_EQ(refusal(model.call({2, 3}, {x, y}, {z})), "`f` was given B=3, but was built for B=1");
  EXPECT_EQ(refusal(model.call({0, 1}, {x, y}, {z})),
            "`f` with N=0, B=1 would give `y` a negative size: N - 1 is -1");
  EXPECT_EQ(refusal(model.call({2, 1}, {x, nullptr}, {z})), "`y` of `f` is null");
  EXPECT_EQ(refusal(model.call({2, 1}, {x, y}, {x + 1})), "`z` of `f` overlaps the argument `x`");
  EXPECT_EQ(model.call({int64_t{1} << 61, 1}, {x, y}, {z}), KILN_OUT_OF_MEMORY);
  EXPECT_THAT(model.error(), HasSubstr("overflows"));
  EXPECT_EQ(model.functions().call(model.handle, nullptr, nullptr, nullptr, nullptr), KILN_INVALID_ARGUMENT);
  EXPECT_EQ(model.call({1, 1}, {x, nullptr}, {z}), KILN_OK);
  EXPECT_EQ(model.call({2, 1}, {x, y}, {z}), KILN_OK);
  EXPECT_THAT(z, ElementsAre(11, 12));
}

TEST(Calls, AFailedCheckNamesItsLineAndKeepsTheState) {
  const Model model(buildAndLoad(R"(state total: f64 = 1
    export fn f(x: f64[3], i: i64) {
      update total += x[i]
      assert total < 100, "100% \"full\" */ {} \\ ??/ σ\n"
    })"));
  const double x[] = {1, 2, 300};
  const auto call = [&](int64_t i) { return model.call({}, {x, &i}, {}); };
  EXPECT_EQ(call(7), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), testing::AllOf(HasSubstr("model.kiln:3: "), HasSubstr("7")));
  EXPECT_EQ(call(2), KILN_CHECK_FAILED);
  EXPECT_THAT(model.error(), HasSubstr("100% \"full\" */ {} \\ ?\?/ σ\n"));
  EXPECT_EQ(call(1), KILN_OK);
  EXPECT_THAT(model.state<double>("total"), ElementsAre(3));
}

TEST(Calls, BadOptionsAreNamed) {
  const runtime::Library library = buildAndLoad("export fn f() {}");
  alignas(KILN_ALIGNMENT) char memory[128];
  const std::pair<kiln_options, const char*> cases[] = {
      {{.threads = -1}, "threads"},
      {{.workspace = memory + 8, .workspace_bytes = 64}, "aligned"},
      {{.workspace_bytes = 64}, "null"}};
  for (const auto& [options, word] : cases) {
    const Model model(library, options);
    EXPECT_EQ(model.opened, KILN_INVALID_ARGUMENT);
    EXPECT_EQ(model.handle, nullptr);
    EXPECT_THAT(model.error(), HasSubstr(word));
  }
}

TEST(Calls, EachThreadReadsWhyItsOwnOpenFailed) {
  const runtime::Library library = buildAndLoad("export fn f() {}");
  const Model own(library, {.threads = -1});
  std::thread([&] {
    EXPECT_THAT(Model(library, {.workspace_bytes = 64}).error(), HasSubstr("null"));
  }).join();
  EXPECT_THAT(own.error(), HasSubstr("threads"));
}

TEST(Calls, KeepSubnormalsOnEveryThreadUnlessBuiltToFlushThem) {
  constexpr int64_t kCount = 1 << 20;
  const std::vector<double> x(kCount, 1e-300);
  for (const bool flushes : {false, true}) {
    const Model model(buildAndLoad("dim N\nexport fn f(x: f64[N]) -> (y) { return sin(x) * 1e-10 }",
                                   {.flushSubnormals = flushes}),
                      {.threads = 3});
    std::vector<double> y(kCount, NAN);
    ASSERT_EQ(model.call({kCount}, {x.data()}, {y.data()}), KILN_OK);
    EXPECT_EQ(std::ranges::count(y, flushes ? 0 : 1e-300 * 1e-10), kCount);
  }
}

TEST(Calls, OptionsFromAnOlderHeaderAreReadOnlyAsFarAsTheirSize) {
  const runtime::Library library = buildAndLoad("export fn f() {}");
  const kiln_functions& functions = *library.descriptor().functions;
  const kiln_options options = {.size = offsetof(kiln_options, threads), .threads = -1};
  kiln_model* model = nullptr;
  EXPECT_EQ(functions.open(&library.descriptor(), &options, &model), KILN_OK);
  functions.close(model);
}

constexpr const char* kInitialValues = R"(
  param a: f64[10001] = normal(std=2, mean=5)
  param b: f32[10001] = uniform(-1, 3)
  param c: f64[10001] = normal(std=2, mean=5)
  state rows: i32[3, 2] = array([7, 8])
  state empty: f32[0]
  export fn f() {})";

template <class T>
std::pair<double, double> meanAndDeviation(const std::vector<T>& values) {
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / values.size();
  const double square = std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / values.size();
  return {mean, std::sqrt(square - mean * mean)};
}

TEST(State, StartsFromTheSeedAndTheName) {
  using testing::DoubleNear;
  const runtime::Library library = buildAndLoad(kInitialValues);
  const Model model(library, {.seed = 1});
  const std::vector<double> a = model.state<double>("a", 10001);
  EXPECT_THAT(meanAndDeviation(a), testing::Pair(DoubleNear(5, 0.07), DoubleNear(2, 0.05)));
  EXPECT_THAT(meanAndDeviation(model.state<float>("b", 10001)),
              testing::Pair(DoubleNear(1, 0.04), DoubleNear(4 / std::sqrt(12), 0.03)));
  EXPECT_THAT(model.state<int32_t>("rows", 6), ElementsAre(7, 8, 7, 8, 7, 8));
  EXPECT_TRUE(a != model.state<double>("c", 10001));
  EXPECT_TRUE(a == Model(library, {.seed = 1}).state<double>("a", 10001));
  EXPECT_TRUE(a != Model(library, {.seed = 2}).state<double>("a", 10001));
}

TEST(State, IsBakedInAndWrittenByName) {
  const int32_t rows[] = {1, 2, 3, 4, 5, 6};
  const auto bytes = [&](const ByteSink& sink) { sink({reinterpret_cast<const char*>(rows), sizeof rows}); };
  const Model model(buildAndLoad(kInitialValues, {}, {.weights = {{"rows", bytes}}}));
  EXPECT_THAT(model.state<int32_t>("rows", 6), testing::ElementsAreArray(rows));
  const int32_t zeros[6] = {};
  EXPECT_EQ(model.functions().write_state(model.handle, "rows", zeros, 20), KILN_INVALID_ARGUMENT);
  EXPECT_EQ(model.error(), "`rows` has 24 bytes, not 20");
  EXPECT_EQ(model.functions().write_state(model.handle, "row", zeros, 24), KILN_INVALID_ARGUMENT);
  EXPECT_EQ(model.functions().write_state(model.handle, "empty", nullptr, 0), KILN_OK);
  EXPECT_EQ(model.functions().write_state(model.handle, "rows", zeros, 24), KILN_OK);
  EXPECT_THAT(model.state<int32_t>("rows", 6), testing::Each(0));
  EXPECT_THROW(buildAndLoad(kInitialValues, {}, {.weights = {{"a", bytes}}}), OptionError);
}

TEST(State, ThatCannotFitFailsToOpen) {
  const Model model(buildAndLoad("param w: f32[1048576, 1048576, 64]\nexport fn f() {}"));
  EXPECT_EQ(model.opened, KILN_OUT_OF_MEMORY);
  EXPECT_THAT(model.error(), HasSubstr("256.0 TiB"));
}

TEST(Profile, CountsKernelsOnlyWhileItIsOn) {
  const Model model(buildAndLoad("dim N\nexport fn f(x: f64[N]) -> (y) { return exp(x) }"));
  const std::vector<double> x(1000);
  std::vector<double> y(1000);
  for (const int enabled : {1, 0}) {
    model.functions().profile(model.handle, enabled);
    for (int i = 0; i < 3; ++i) model.call({1000}, {x.data()}, {y.data()});
  }
  const kiln_stats stats = model.stats();
  ASSERT_EQ(stats.entry->kernel_count, 1);
  EXPECT_STREQ(stats.entry->kernels[0].source, "model.kiln:2");
  EXPECT_EQ(stats.kernels[0].runs, 3);
  EXPECT_GT(stats.kernels[0].nanoseconds, 0);
  EXPECT_EQ(stats.work[0].flops, 1000);
  EXPECT_EQ(stats.work[0].bytes, 2 * 1000 * sizeof(double));
}

TEST(Profile, WorkTooLargeToCountFailsNoCall) {
  const Model model(buildAndLoad(R"(export fn f(x: f64, dim N) -> (y) {
    y = x
    if x > 0 { for i in range(N) { y = sin(y * y) + x } }
    return y
  })"));
  const double x = -1;
  double y = 0;
  model.functions().profile(model.handle, 1);
  ASSERT_EQ(model.call({INT64_MAX / 2}, {&x}, {&y}), KILN_OK) << model.error();
  const kiln_stats stats = model.stats();
  EXPECT_THAT(std::vector(stats.work, stats.work + stats.entry->kernel_count),
              testing::Contains(testing::Field(&kiln_kernel_work::flops, INT64_MAX)));
}

}  // namespace
}  // namespace kiln
