// How a GPU shares out batches of recurrences, and loops that only accumulate.

#include <cmath>
#include <sstream>

#include "compiler/driver/inspection.h"
#include "compiler/support/target.h"
#include "tests/cuda/like_cpu.h"

namespace kiln {
namespace {

using Recurrences = GpuFixture;

/// The launches that run the tasks of a parallel tile.
std::vector<GpuRequest> loopsIn(const GpuLog& log) {
  std::vector<GpuRequest> loops = log.launches();
  std::erase_if(loops, [](const GpuRequest& launch) {
    return !launch.name.ends_with("_rows") && !launch.name.ends_with("_tiles");
  });
  return loops;
}

void expectThreadForEachRow(const GpuLog& log, int64_t rows, size_t kernels) {
  const std::vector<GpuRequest> loops = loopsIn(log);
  EXPECT_EQ(loops.size(), kernels) << log;
  for (const GpuRequest& loop : loops) {
    EXPECT_EQ(loop.threads, rows) << log;
    EXPECT_GE(loop.blocks, 16) << log;
  }
  EXPECT_LE(log.launches().size(), 30) << log;
}

constexpr const char* kGarchStep = R"(dim T, B
fn step(variance, r, mu, omega, alpha, beta) {
  shock = (r - mu) ** 2
  return 0.1 + omega ** 2 + alpha ** 2 * shock + beta ** 2 * variance, log(variance) + shock / variance
}
fn likelihood(series, p) {
  variance, cost = 1.0, 0.0
  for r in series {
    variance, term = step(variance, r, p[0], p[1], p[2], p[3])
    cost += term
  }
  return cost
}
)";

constexpr const char* kGarchColumns = R"(
export fn f(returns: f64[T, B], p: f64[4]) -> (cost, d_p) {
  variance, cost = ones([B], f64), 0.0
  for r in returns {
    variance, terms = step(variance, r, p[0], p[1], p[2], p[3])
    cost += sum(terms)
  }
  return cost, grad(cost, p)
})";

struct BatchSpelling {
  const char* name;
  const char* text;
  size_t kernels;  // One if a kernel goes both ways.
};

const BatchSpelling kBatchSpellings[] = {
    {"Columns", kGarchColumns, 1},
    {"ColumnsWithTheirOwnParams", R"(
export fn f(returns: f32[T, B], p: f32[B, 4]) -> (cost, d_p) {
  variance = ones([B])
  for r in returns {
    variance, term = step(variance, r, p[:, 0], p[:, 1], p[:, 2], p[:, 3])
    collect terms = term
  }
  cost = mean(terms)
  return cost, grad(cost, p)
})",
     1},
    {"ColumnsThatMeetBeforeTheWayBack", R"(
export fn f(xs: f64[T, B], a: f64) -> (cost, d_a) {
  h, time = zeros([B], f64), 0.0
  for x in xs {
    time += a * a
    h = tanh(a * h + x + sin(time))
  }
  cost = logsumexp(h) * time
  return cost, grad(cost, a)
})",
     2},
    {"ColumnsThatShareACovariance", R"(
export fn f(ys: f64[T, B, 2], A: f64[2, 2]) -> (cost, d_A) {
  m, P, cost = zeros([B, 2], f64), eye(2, f64), 0.0
  for y in ys {
    P = A @ P @ A.T + eye(2, f64)
    gain = solve(P + eye(2, f64), P)
    error = y - m @ A.T
    m, P = m @ A.T + error @ gain, P - P @ gain
    cost += sum(error * error)
  }
  return cost, grad(cost, A)
})",
     1},
    {"OuterLoop", R"(
export fn f(returns: f64[B, T], p: f64[4]) -> (cost, d_p) {
  cost = 0.0
  for series in returns { cost += likelihood(series, p) }
  return cost, grad(cost, p)
})",
     1},
    {"GradientInsideTheOuterLoop", R"(
export fn f(returns: f64[B, T], params: f64[B, 4]) -> (costs, gradients) {
  for series, p in returns, params {
    cost = likelihood(series - mean(series), p)
    collect costs = cost
    collect gradients = grad(cost, p)
  }
  return costs, gradients
})",
     1},
    {"Indices", R"(
export fn f(returns: f64[B, T], params: f64[B, 4]) -> (cost, d_params) {
  cost = 0.0
  for i in range(B) { cost += likelihood(returns[i], params[i]) }
  return cost, grad(cost, params)
})",
     1},
    {"GroupsThatShareParams", R"(
export fn f(xs: f64[B, T], groups: i64[B], rates: f64[300]) -> (cost, d_rates) {
  cost = 0.0
  for series, group in xs, groups {
    h = rates[group + 1]
    rate = rates[group]
    for x in series {
      if x > 0 { h = tanh(rate * h + x) }
    }
    cost += h * h
  }
  return cost, grad(cost, rates)
})",
     1},
    {"KalmanFilters", R"(
export fn f(series: f64[B, T, 2], A: f64[4, 4], C: f64[2, 4]) -> (cost, d_A, d_C) {
  cost = 0.0
  for ys in series {
    m, P = zeros([4], f64), eye(4, f64)
    for y in ys {
      m, P = A @ m, A @ P @ A.T + eye(4, f64)
      L = cholesky(C @ P @ C.T + eye(2, f64))
      z, G = solve_triangular(L, y - C @ m), solve_triangular(L, C @ P)
      m, P = m + G.T @ z, P - G.T @ G
      cost += 0.5 * sum(z * z) + sum(log(diagonal(L)))
    }
  }
  d_A, d_C = grad(cost, A, C)
  return cost, d_A, d_C
})",
     1},
    {"RowsThatStopByThemselves", R"(
export fn f(xs: f64[B, T], a: f64) -> (cost, d_a) {
  cost = 0.0
  for series in xs {
    h = 0.0
    for x in series {
      break if h > 0.4
      if x > 0 { h += a * a + x } else { h = sin(h) }
    }
    cost += h
  }
  return cost, grad(cost, a)
})",
     1},
};

class BatchOfRecurrences : public GpuFixture, public testing::WithParamInterface<BatchSpelling> {};

TEST_P(BatchOfRecurrences, HasAThreadForEachSeries) {
  const TwinModels models(std::string(kGarchStep) + GetParam().text);
  expectThreadForEachRow(dryRun(models.forGpus(), {{"T", 1000}, {"B", 4096}}), 4096, GetParam().kernels);
  models.expectAlike({{"T", 5}, {"B", 67}});
  models.expectAlike({{"T", 0}, {"B", 3}});
  models.expectAlike({{"T", 3}, {"B", 0}});
}

INSTANTIATE_TEST_SUITE_P(Spellings, BatchOfRecurrences, testing::ValuesIn(kBatchSpellings),
                         [](const auto& info) { return info.param.name; });

TEST_F(Recurrences, FixedDimsGiveEachColumnAThreadToo) {
  const runtime::Library library =
      buildForGpus(std::string(kGarchStep) + kGarchColumns, {.dims = {{"T", 1000}, {"B", 65536}}});
  expectThreadForEachRow(dryRun(library), 65536, 1);
}

TEST_F(Recurrences, ThreadsAgreeWithAClosedForm) {
  constexpr int64_t kSteps = 6, kRows = 130;
  const Model model(buildForGpus(R"(dim T, B
    export fn f(xs: f32[T, B], a: f32) -> (h, d_a) {
      h = zeros([B])
      for x in xs { h = a * h + x }
      return h, grad(sum(h), a)
    })"));
  const std::vector<float> xs = wave(kSteps * kRows);
  const float a = 0.5;
  std::vector<float> h(kRows), expected(kRows);
  float slope = 0, expectedSlope = 0;
  for (int64_t i = 0; i < kSteps * kRows; ++i) {
    const int64_t step = i / kRows;
    const auto age = static_cast<float>(kSteps - 1 - step);
    expected[i % kRows] += std::pow(a, age) * xs[i];
    expectedSlope += age * std::pow(a, age - 1) * xs[i];
  }
  ASSERT_EQ(model.call({kSteps, kRows}, {xs.data(), &a}, {h.data(), &slope}), KILN_OK) << model.error();
  EXPECT_THAT(h, testing::Pointwise(testing::FloatNear(1e-5F), expected));
  EXPECT_NEAR(slope, expectedSlope, 1e-4);
}

TEST_F(Recurrences, ABudgetShortensTapesBeforeItIdlesThreads) {
  const TwinModels models(std::string(kGarchStep) + kBatchSpellings[1].text);
  for (const uint64_t budget : {1 << 10, 8 << 10}) models.expectAlike({{"T", 30}, {"B", 70}}, budget);
  const runtime::Library columns = buildForGpus(std::string(kGarchStep) + kGarchColumns);
  expectThreadForEachRow(dryRun(columns, {{"T", 1000}, {"B", 4096}}, {.memory_budget = 4 << 20}), 4096, 1);
  const GpuLog log = dryRun(columns, {{"T", 1000}, {"B", 16384}}, {.memory_budget = 2 << 20});
  EXPECT_GE(loopsIn(log).at(0).threads, 1024) << log;
}

TEST_F(Recurrences, AnyThreadMayFailACheck) {
  const Model model(buildForGpus(R"(dim T, B
    export fn f(xs: f32[B, T]) -> (hs) {
      for series in xs {
        h = 0.0
        for x in series {
          assert x < 2, "too large"
          h = sin(h + x)
        }
        collect hs = h
      }
      return hs
    })"));
  std::vector<float> xs = wave(70 * 3), hs(70);
  xs[37 * 3 + 1] = 5;
  EXPECT_NE(model.call({3, 70}, {xs.data()}, {hs.data()}), KILN_OK);
  EXPECT_THAT(model.error(), testing::HasSubstr("too large"));
  xs[37 * 3 + 1] = 0;
  EXPECT_EQ(model.call({3, 70}, {xs.data()}, {hs.data()}), KILN_OK) << model.error();
}

TEST_F(Recurrences, EachChannelOfEachRowHasAThread) {
  const TwinModels models(R"(dim T, B, H
    export fn f(xs: f32[T, B, H], a: f32[H], b: f32[B]) -> (cost, d_a, d_b) {
      h = zeros([B, H])
      for x in xs {
        h = tanh(a * h + x + b[:, None])
        collect hs = h
      }
      cost = mean(hs * hs)
      d_a, d_b = grad(cost, a, b)
      return cost, d_a, d_b
    })");
  expectThreadForEachRow(dryRun(models.forGpus(), {{"T", 100}, {"B", 8}, {"H", 512}}), 4096, 2);
  models.expectAlike({{"T", 4}, {"B", 3}, {"H", 23}});
  models.expectAlike({{"T", 4}, {"B", 3}, {"H", 0}});
}

TEST_F(Recurrences, GroupsGetBlocksAndTheirSeriesThreads) {
  const TwinModels models(R"(dim T, B, G
    export fn f(xs: f32[G, B, T], rates: f32[G]) -> (cost, d_rates) {
      cost = 0.0
      for panel, rate in xs, rates {
        for series in panel {
          h = 0.0
          for x in series { h = tanh(rate * h + x) }
          cost += h * h
        }
      }
      return cost, grad(cost, rates)
    })");
  EXPECT_EQ(dryRun(models.forGpus(), {{"T", 100}, {"B", 256}, {"G", 200}}).mostBlocks(), 200);
  models.expectAlike({{"T", 3}, {"B", 70}, {"G", 3}});
}

TEST_F(Recurrences, SeriesThatMayFailAreNotTakenOneByOne) {
  const TwinModels models(R"(dim T, B, G
    export fn f(xs: f32[G, B, T]) -> (ends) {
      for panel in xs {
        for series in panel {
          h = 0.0
          for x in series {
            assert x < 2, "too large"
            h = sin(h + x)
          }
          collect hs = h
        }
        collect ends = hs
      }
      return ends
    })");
  expectThreadForEachRow(dryRun(models.forGpus(), {{"T", 10}, {"B", 4096}, {"G", 4}}), 4096, 4);
  EXPECT_EQ(dryRun(models.forGpus(), {{"T", 10}, {"B", 3}, {"G", 200}}).mostBlocks(), 200);
  for (const int64_t series : {2, 5}) models.expectAlike({{"T", 3}, {"B", series}, {"G", 3}});
}

TEST_F(Recurrences, RowsFromAnotherDeviceAreCopiedOnce) {
  const TwinModels models(R"(dim T, B
    device left, right
    layer Recurrence() {
      param a: f32 = 0.5
      fn forward(xs) {
        h = zeros([xs.shape[1]])
        for x in xs { h = tanh(h * x + a) }
        return h
      }
    }
    param scale: f32 = 2.0 on left
    recur = Recurrence() on right
    export fn f(xs: f32[T, B]) -> (h) { return recur(cumsum(xs * scale, axis=1)) })");
  expectThreadForEachRow(dryRun(models.forGpus(), {{"T", 100}, {"B", 4096}}), 4096, 1);
  models.expectAlike({{"T", 3}, {"B", 5}});
}

TEST_F(Recurrences, HeavierRowsGetBlocksUntilThereAreManyOfThem) {
  Thresholds thresholds = Target::cuda().thresholds;
  thresholds.mostThreadWork = 4;
  thresholds.fewestThreadRows = 5;
  const TwinModels models(std::string(kGarchStep) + kGarchColumns, thresholds);
  for (const auto& [rows, blocks] : {std::pair{4, 4}, {5, 1}}) {
    EXPECT_EQ(loopsIn(dryRun(models.forGpus(), {{"T", 3}, {"B", rows}})).at(0).blocks, blocks);
    models.expectAlike({{"T", 3}, {"B", rows}});
  }
}

void expectBlockForEachRow(const GpuLog& log, int64_t rows, size_t mostLaunches) {
  EXPECT_LE(log.launches().size() + log.calls().size(), mostLaunches) << log;
  EXPECT_GE(loopsIn(log).size(), 2) << log;
  for (const GpuRequest& loop : loopsIn(log)) EXPECT_EQ(loop.blocks, rows) << log;
  EXPECT_FALSE(log.calls().empty()) << "the gradients of the weights are products afterwards";
}

TEST_F(Recurrences, AnLstmHasABlockForEachRowUnlessTheyAreMany) {
  const runtime::Library library = buildForGpus(benchmarkModel("lstm_grad"));
  expectBlockForEachRow(dryRun(library, {{"T", 200}, {"B", 32}}), 32, 60);
  EXPECT_THAT(loopsIn(dryRun(library, {{"T", 4}, {"B", 4096}})), testing::IsEmpty());
}

TEST_F(Recurrences, ALongRnnTakesAFewLaunchesForEachChunk) {
  expectBlockForEachRow(dryRun(buildForGpus(benchmarkModel("long_rnn")), {{"T", 20000}, {"B", 16}}), 16, 500);
}

TEST_F(Recurrences, WeightsMayBeHeldOrStreamedAndOfAnySize) {
  constexpr const char* kText = R"(dim T, B, H
    export fn f(xs: f32[T, B, H], W: f32[H, H]) -> (cost, d_W) {
      h = zeros([B, H])
      for x in xs { h = tanh(x + h @ W) }
      cost = mean(h * h)
      return cost, grad(cost, W)
    })";
  const TwinModels open(kText);
  for (const int64_t width : {1, 19, 70}) open.expectAlike({{"T", 2}, {"B", 2}, {"H", width}});
  std::string fixed = kText;
  fixed.replace(0, fixed.find('\n'), "dim T, B\nconst H = 43");
  Thresholds thresholds = Target::cuda().thresholds;
  thresholds.loadsInFlight = 2;
  for (const int64_t held : {0, 384}) {
    thresholds.mostHeldBytes = held;
    TwinModels(fixed, thresholds).expectAlike({{"T", 2}, {"B", 2}});
  }
}

TEST_F(Recurrences, ALoopThatAddsToAMatrixFillsTheGpu) {
  const GpuLog log = dryRun(buildForGpus(benchmarkModel("psi2_grad")), {{"N", 65530}});
  EXPECT_EQ(loopsIn(log).size(), 2) << log;
  for (const GpuRequest& loop : loopsIn(log)) EXPECT_GE(loop.blocks, 132) << log;
}

TEST_F(Recurrences, ALoopOverObservationsFillsTheGpu) {
  const TwinModels models(R"(dim N
    export fn f(ys: f32[N], groups: i64[N], means: f32[10]) -> (cost) {
      cost = 0.0
      for y, group in ys, groups { cost += (y - means[group]) ** 2 }
      return cost
    })");
  const GpuLog log = dryRun(models.forGpus(), {{"N", 1 << 20}});
  EXPECT_GE(log.mostBlocks(), 132) << log;
  EXPECT_THAT(loopsIn(log), testing::SizeIs(0)) << log;
  models.expectAlike({{"N", 50}});
}

TEST_F(Recurrences, LoopsKeepTheirValuesInRegisters) {
  for (const char* name : {"hmm_grad", "kalman_grad", "long_rnn", "psi2_grad"}) {
    const Inspection model({"model.kiln", benchmarkModel(name)},
                           {.target = "cuda", .cudaArchitectures = {"sm_90"}});
    std::istringstream lines(model.code(Form::Ptx, ""));
    int kernels = 0;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("// sm_90")) continue;
      int64_t registers = 0, shared = 0, stack = 0, spilled = 0;
      std::istringstream(line.substr(line.find(' ', 3))) >> registers >> shared >> stack >> spilled;
      EXPECT_LE(spilled, 128) << name << line;
      kernels += int{registers > 0};
    }
    EXPECT_GT(kernels, 0) << name;
  }
}

TEST_F(Recurrences, AreNotCutWhereEachRowWouldRepeatTheWorkOfAll) {
  const runtime::Library library = buildForGpus(R"(dim N
    export fn f(x: f64[N]) -> (c) {
      a, c = x, x * 3
      for t in range(20) { a, c = a * 0.9, c * 0.5 + mean(a) }
      return c
    })");
  const GpuLog log = dryRun(library, {{"N", 1 << 20}});
  EXPECT_THAT(loopsIn(log), testing::IsEmpty()) << log;
  EXPECT_GE(log.mostBlocks(), 132) << log;
}

TEST_F(Recurrences, NorWhereSharesOfASumCouldOverflowBeforeTheyCancel) {
  const Model model(buildForGpus(R"(dim N
    export fn f(x: f32[N]) -> (s) {
      s = 0.0
      for t in range(210) { x, s = x * 0.99, s * 1.5 + sum(x) }
      return s
    })"));
  std::vector<float> x(200, 1000);
  for (size_t i = 0; i < x.size(); i += 2) x[i] = -1000;
  float s = 1;
  ASSERT_EQ(model.call({200}, {x.data()}, {&s}), KILN_OK);
  EXPECT_TRUE(std::isfinite(s));
}

}  // namespace
}  // namespace kiln
