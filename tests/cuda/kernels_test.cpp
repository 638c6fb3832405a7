// What becomes a kernel, and what the kernels promise.

#include <cmath>

#include "tests/cuda/gpu_fixture.h"

namespace kiln {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

class GpuKernels : public GpuFixture {
 protected:
  /// For an entry with one dim, one argument and one result. It must agree with the CPU.
  static int64_t launchesOf(const std::string& text, int64_t dim, size_t inputs, size_t outputs) {
    const std::vector<float> x = wave(inputs);
    std::vector<float> expected(outputs);
    EXPECT_EQ(Model(buildAndLoad(text)).call({dim}, {x.data()}, {expected.data()}), KILN_OK);
    std::vector<float> found(outputs);
    const Model model(buildForGpus(text));
    const int64_t launches = growthOf(&kiln_standin_counters::launches,
                                      [&] { return model.call({dim}, {x.data()}, {found.data()}); });
    EXPECT_THAT(found, Pointwise(FloatNear(1e-4F), expected));
    return launches;
  }
};

constexpr const char* kSoftmax = "dim B\nexport fn f(x: f32[B, 3000]) -> (y) { return softmax(x) * 1000 }";

TEST_F(GpuKernels, ALoopOfScalarsIsOneKernel) {
  EXPECT_EQ(launchesOf(R"(dim T
    export fn f(xs: f32[T]) -> (h) {
      h = 0.0
      for x in xs { h = tanh(h * x + 0.5) }
      return h
    })",
                       5000, 5000, 1),
            1);
}

TEST_F(GpuKernels, ABatchOfRecurrencesIsSharedAmongManyBlocks) {
  constexpr const char* kText = R"(dim B
    export fn f(xs: f32[5, B, 4]) -> (g) {
      h = zeros([B, 4])
      for x in xs { h = tanh(flip(h, 1) * x + 0.5) }
      return grad(sum(h * h), xs)
    })";
  constexpr int64_t kRows = 1024;
  int64_t launches = 0;
  const int64_t blocks = growthOf(&kiln_standin_counters::blocks, [&] {
    launches = launchesOf(kText, kRows, 20 * kRows, 20 * kRows);
    return KILN_OK;
  });
  EXPECT_EQ(launches, 1);
  EXPECT_GE(blocks, 16);
}

TEST_F(GpuKernels, ALoopInOneBlockMultipliesMatricesHoweverTheyLie) {
  // From a depth of 16, neighbours share a sum whose terms lie side by side.
  for (const size_t order : {15, 16, 19}) {
    for (const char* product : {"h @ w", "h @ w.mT", "w.mT @ h"}) {
      const std::string text = fmt::format(R"(dim T
        export fn f(xs: f32[T, 2, {0}, {0}]) -> (h) {{
          h, w = xs[0], xs[1] / 4
          for x in xs {{ h = sin({1} + x) }}
          return h
        }})",
                                           order, product);
      EXPECT_LE(launchesOf(text, 9, 18 * order * order, 2 * order * order), 4) << text;
    }
  }
}

TEST_F(GpuKernels, LogarithmsOfPowersAreWhole) {
  const Model model(buildForGpus(R"(
    export fn f(x: f64[6]) -> (y) { return stack([log2(x[:3]), log10(x[3:]), f64(log10(f32(x[3:])))]) })"));
  const std::vector<double> x = {8, 0x1p-51, 0, 1e9, 0.01, 1e29};
  std::vector<double> y(9);
  ASSERT_EQ(model.call({}, {x.data()}, {y.data()}), KILN_OK);
  EXPECT_THAT(y, testing::ElementsAre(3, -51, -INFINITY, 9, -2, 29, 9, -2, 29));
}

TEST_F(GpuKernels, ALoopIsOneKernelIfTheCallMakesItsBodySmall) {
  constexpr const char* kText = R"(dim N
    export fn f(x: f32[N]) -> (h) {
      h = x
      for i in range(6) { h = h * 0.5 + mean(h * x) }
      return h
    })";
  EXPECT_EQ(launchesOf(kText, 300, 300, 300), 1);
  EXPECT_GE(launchesOf(kText, 60000, 60000, 60000), 12);
}

TEST_F(GpuKernels, AnAccumulatingLoopIsSharedBetweenBlocks) {
  EXPECT_LE(launchesOf(R"(dim T
    export fn f(xs: f32[T, 24]) -> (total) {
      total = zeros([24, 24])
      for x in xs { total += exp(-(x[:, None] - x[None, :]) ** 2) / T }
      return total
    })",
                       200, 200 * 24, 24 * 24),
            4);
}

TEST_F(GpuKernels, ARowWiseNormalisationIsOneKernel) {
  EXPECT_EQ(launchesOf(kSoftmax, 3, 9000, 9000), 1);
  EXPECT_EQ(launchesOf(R"(dim B
    export fn f(x: f32[B, 50]) -> (y) {
      centred = x - mean(x, 1)[:, None]
      return centred / sqrt(mean(centred ** 2, 1) + 1e-5)[:, None]
    })",
                       21, 21 * 50, 21 * 50),
            1);
}

TEST_F(GpuKernels, ASmallProductTakesItsEpilogueAndALargeOneGoesToBlas) {
  EXPECT_EQ(launchesOf(R"(dim B
    dense = Dense(20, 33)
    export fn f(x: f32[B, 20]) -> (y) { return tanh(dense(x)) })",
                       37, 37 * 20, 37 * 33),
            1);
  EXPECT_EQ(counters().products, 0);
  launchesOf("dim B\nexport fn f(x: f32[B, 2, 40]) -> (y) { return x[:, 0].T @ x[::-1, 1] }", 37, 37 * 80,
             1600);
  EXPECT_EQ(counters().products, 1);
}

TEST_F(GpuKernels, BatchAxesThatCannotMergeAreALoopOfProducts) {
  launchesOf("dim B\nexport fn f(x: f32[2, 3, B, 40]) -> (y) { return x[:, :2].mT @ x[:, 1:] }", 5,
             6 * 5 * 40, 4 * 1600);
  EXPECT_EQ(counters().products, 2);
}

TEST_F(GpuKernels, AProductOfNoTermsIsZeroWithoutBlas) {
  launchesOf("dim B\nexport fn f(x: f32[2, B, 40]) -> (y) { return x.mT @ x }", 0, 0, 2 * 1600);
  EXPECT_EQ(counters().products, 0);
}

TEST_F(GpuKernels, ElementwiseKernelsMoveFourElementsAtATime) {
  constexpr const char* kText = "dim N\nexport fn f(x: f32[N]) -> (y) { return x[1:] * x[:-1] + 1 }";
  EXPECT_EQ(launchesOf(kText, 1003, 1003, 1002), 1);
  const std::string ptx = inspect({"model.kiln", kText}, forStandIn(), {Form::Ptx});
  EXPECT_THAT(ptx, HasSubstr("ld.global.nc.v4"));
  EXPECT_THAT(ptx, HasSubstr("st.global.v4"));
}

TEST_F(GpuKernels, LongSumsAreAccurate) {
  const Model model(
      buildForGpus("export fn f(x: f32, dim N) -> (y) { return mean(full([N], x) + arange(N) * 0) }"));
  const float x = 0.1F;
  float mean = 0;
  ASSERT_EQ(model.call({1 << 21}, {&x}, {&mean}), KILN_OK) << model.error();
  EXPECT_NEAR(mean, x, 1e-7);
}

TEST_F(GpuKernels, RepeatedIndicesAreWrittenInOrder) {
  const Model model(buildForGpus(R"(dim N
    export fn f(at: i64[N], parts: f32[N]) -> (added, set) {
      added = zeros([3], f32)
      set = added
      added[at] += parts
      set[at] = parts
      return added, set
    })"));
  std::vector<float> parts = wave(3000);
  for (float& part : parts) part = std::round(part * 64);  // Their sums are exact in any order.
  std::vector<int64_t> at(parts.size());
  std::vector<float> expected(6);
  for (size_t i = 0; i < at.size(); ++i) {
    at[i] = static_cast<int64_t>(i * i % 7 % 3);
    expected[at[i]] += expected[3 + at[i]] = parts[i];
  }
  std::vector<float> found(6);
  ASSERT_EQ(model.call({3000}, {at.data(), parts.data()}, {found.data(), found.data() + 3}), KILN_OK);
  EXPECT_EQ(found, expected);
}

TEST_F(GpuKernels, AScatterFillsAWindowThatRunsBackwards) {
  launchesOf(R"(dim N
    export fn f(x: f32[N]) -> (y) {
      y = cumsum(x[:9], 0)
      bins = zeros([7], f32)
      bins[arange(N) * arange(N) % 7] += x
      y[7:0:-1] = bins
      return y
    })",
             301, 301, 9);
}

TEST_F(GpuKernels, ARunningProductStaysAtZero) {
  launchesOf("dim N\nexport fn f(x: f32[N]) -> (y) { return cumprod((x + 1) * 1e20, 0) }", 1000, 1000, 1000);
}

TEST_F(GpuKernels, TheRandomStreamIsTheCpus) {
  constexpr const char* kText = R"(param w: f32[40] = normal()
    export fn f() -> (y) { return concatenate([w, random_uniform([40])]) })";
  const Model cpu(buildAndLoad(kText), {.seed = 5});
  const Model gpu(buildForGpus(kText), {.seed = 5});
  for (int call = 0; call < 2; ++call) {
    std::vector<float> expected(80);
    std::vector<float> found(80);
    ASSERT_EQ(cpu.call({}, {}, {expected.data()}), KILN_OK);
    ASSERT_EQ(gpu.call({}, {}, {found.data()}), KILN_OK);
    EXPECT_EQ(found, expected);
  }
}

TEST_F(GpuKernels, CheckpointsAndConvolutionsObeyTheBudget) {
  const runtime::Library library = buildForGpus(R"(dim T
    w = Conv(2, 2, [3, 3], padding=1)
    export fn f(x: f32[2, 2, 8, 8], dim T) -> (slope) {
      h = x
      for i in range(T) { h = tanh(w(h)) + x }
      return grad(sum(h), x)
    })");
  const std::vector<float> x = wave(256);
  std::vector<float> expected(256);
  std::vector<float> found(256);
  const Model roomy(library);
  const Model tight(library, {.memory_budget = 6 << 10});
  ASSERT_EQ(roomy.call({9}, {x.data()}, {expected.data()}), KILN_OK) << roomy.error();
  ASSERT_EQ(tight.call({9}, {x.data()}, {found.data()}), KILN_OK) << tight.error();
  EXPECT_THAT(found, Pointwise(FloatNear(1e-4F), expected));
  EXPECT_LE(tight.stats().workspace_bytes, 6 << 10);
  EXPECT_EQ(roomy.stats().loops[0].forward_steps, 9);
  EXPECT_GT(tight.stats().loops[0].forward_steps, 9);
}

TEST_F(GpuKernels, FailWithoutTheirBarriers) {
  const std::vector<float> x = wave(3000);
  std::vector<float> y(3000);
  configure([](kiln_standin_config& config) { config.drop_barriers = 1; });
  EXPECT_EQ(Model(buildForGpus(kSoftmax)).call({1}, {x.data()}, {y.data()}), KILN_DEVICE_ERROR);
  EXPECT_THAT(kiln_standin_last_fault(), HasSubstr("barrier"));
  kiln_standin_reset();
}

}  // namespace
}  // namespace kiln
