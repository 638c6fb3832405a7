// Ordinary spellings of models whose memory must not follow the size of what they pass through. Each keeps
// the results that it has without the optional passes.

#include <gmock/gmock.h>

#include "compiler/ir/walk.h"
#include "tests/loops/model.h"
#include "tests/loops/planned.h"
#include "tests/support/shrunk_thresholds.h"

namespace kiln::loops {
namespace {

using interpreter::Symbols;

constexpr const char* kLastPass = "spread-names";
constexpr int64_t kMebibytes = 1 << 20;

void expectResultsKept(const std::string& text, std::initializer_list<Symbols> calls) {
  const Model plain(text, kLastPass, false);
  for (const Target& target : {Target(), Target{.thresholds = kShrunkPasses}}) {
    const Model optimized(text, kLastPass, true, target);
    for (const Symbols& dims : calls) {
      const interpreter::Outcome expected = plain.run(dims);
      expectSameResults(optimized.run(dims), expected);
      Symbols tight = dims;
      tight.insert({{ir::kQuotaSymbol, 600},
                    {ir::kLeanSymbol, 1},
                    {ir::kReplaysSymbol, optimized.function().stretchCount}});
      expectSameResults(optimized.run(tight), expected);
    }
  }
}

class Pairs : public testing::TestWithParam<const char*> {};

TEST_P(Pairs, AreNeverStored) {
  const std::string text = fmt::format(R"(dim N, D
    export fn f(x: f64[N, D], y: f64[N, D], w: f64[D, 4]) -> (cost, dx, dw) {{
      cost = {}
      dx, dw = grad(cost, x, w, disconnected="zero")
      return cost, dx, dw
    }})",
                                       GetParam());
  // All the pairs of one kind would take 3 GiB.
  for (const char* target : {"cpu", "cuda"})
    EXPECT_LT(Planned(text, target).at({20'000, 8}).report.min_workspace_bytes, 32 * kMebibytes) << target;
  expectResultsKept(text, {{{"N", 0}, {"D", 2}}, {{"N", 1}, {"D", 1}}, {{"N", 11}, {"D", 3}}});
}

INSTANTIATE_TEST_SUITE_P(
    Spellings, Pairs,
    testing::Values("sin(sum(exp(-sum((x[:, None] - y) ** 2, -1))))", "sum(logsumexp(x @ y.T, 1))",
                    "sum(sin(x @ y.T + y @ x.T) * (x @ y.T).T)",
                    "sum(logsumexp(x @ y.T, 0)) + sum(sin(sum(x @ y.T, 1)))",
                    "sum(sin(softmax(where(arange(N) <= arange(N)[:, None], x @ y.T, -inf)) @ y))",
                    "sum(sin(sum(tanh((x[:, None] - y) @ w), 1)))",
                    "sum(sin(dropout(softmax(x @ x.T), 0.5) @ y))",
                    "sum(sin(einsum(\"hts,sh->th\", softmax(einsum(\"th,sh->hts\", x, y)), y)))"));

TEST(Pairs, OfAGatherThatFeedsScattersAreNeverStored) {
  const std::string text = R"(dim Z, N
    export fn f(w: f64[Z], x: f64[N, 64]) -> (g) {
      i, j = arange(Z) * 7 % N, arange(Z) * 11 % N
      force = w[:, None] * sin(x[i] - x[j])
      y = zeros([N, 64], f64)
      y[i] += force
      y[j] -= force
      return grad(sum(y * y), x)
    })";
  EXPECT_LT(Planned(text).at({1'000'000, 1000}).report.min_workspace_bytes, 24 * kMebibytes);
  expectResultsKept(text, {{{"Z", 0}, {"N", 2}}, {{"Z", 13}, {"N", 5}}});
}

TEST(Pairs, OfAContrastiveLossAreNeverStored) {
  const std::string text = R"(dim N
    export fn f(a: f64[N, 16], b: f64[N, 16]) -> (g) {
      s = a @ b.T
      return grad(cross_entropy(s, arange(N)) + cross_entropy(s.T, arange(N) // 2), a)
    })";
  EXPECT_LT(Planned(text).at({20'000}).report.min_workspace_bytes, 32 * kMebibytes);
  expectResultsKept(text, {{{"N", 1}}, {{"N", 13}}});
}

TEST(Pairs, ThatALoopReadsAreStoredOnlyIfTheyFit) {
  const std::string text = R"(dim N
    export fn f(x: f64[N, 2]) -> (g) {
      cost = sum((x[:, None] - x) ** 2, -1)
      a = x[:, 0]
      for i in range(5) { a = -logsumexp(a - cost, 1) }
      return grad(sum(a), x)
    })";
  const Planned model(text);
  EXPECT_GT(model.at({2000}).report.workspace_bytes, 8 * 2000 * 2000);
  const runtime::MemoryPlan lean = model.at({20'000}, 16 * kMebibytes);
  EXPECT_EQ(lean.status, KILN_OK);
  EXPECT_GT(lean.report.recomputed_share, 0);
  expectResultsKept(text, {{{"N", 1}}, {{"N", 9}}});
}

TEST(Pairs, OfWhichARunOfRowsIsReadAreNeverStored) {
  const std::string text = R"(dim B, T, V
    export fn f(h: f64[B, T, 4], w: f64[4, V], y: i64[B, T]) -> (g) {
      return grad(cross_entropy((h @ w + w[0])[:, :-1], y[:, 1:]), w)
    })";
  EXPECT_LT(Planned(text).at({2, 10'000, 50'000}).report.min_workspace_bytes, 32 * kMebibytes);
  expectResultsKept(text, {{{"B", 2}, {"T", 2}, {"V", 3}}, {{"B", 3}, {"T", 7}, {"V", 5}}});
}

/// Computed again, they could round otherwise than the extremes that their gradient compares them with.
TEST(Pairs, ThatAreComparedWithAnEarlierPhasesMaximumAreNotComputedAgain) {
  const Planned model(R"(dim N, M
    export fn f(a: f32[N, 24], b: f32[M, 24]) -> (g) { return grad(sin(sum(min(a @ b.T, 1))), a) })");
  EXPECT_GE(model.at({1000, 1000}).report.min_workspace_bytes, 4 * 1000 * 1000);
}

class NarrowTables : public testing::TestWithParam<const char*> {};

TEST_P(NarrowTables, AreNeverStoredWide) {
  const std::string text = fmt::format(R"(dim N
    export fn f(halves: bf16[N, 40], codes: i8[N, 40], scales: f32[N], picks: i64[3]) -> (y) {{
      ids = picks % N
      {}
    }})",
                                       GetParam());
  // A wide table would take 153 MiB.
  for (const char* target : {"cpu", "cuda"})
    EXPECT_LT(Planned(text, target).at({1'000'000}).report.min_workspace_bytes, 16 * kMebibytes) << target;
  expectResultsKept(text, {{{"N", 3}}, {{"N", 70}}});
}

INSTANTIATE_TEST_SUITE_P(Plans, NarrowTables,
                         testing::Values("return f32(var(halves))", "return f32(halves)[ids]",
                                         "return ((f32(codes) - 3) * scales[:, None])[ids]",
                                         "wide = f32(halves); return wide[1:3] + wide.T[:, ids[0]]",
                                         "x = f32(codes) / 255; return mean(square(x - mean(x, 0)))"));

TEST(Pairs, WithExtremesAlongBothAxesAreNeverStored) {
  const std::string text = R"(dim N, M
    export fn f(a: f64[N, 3], b: f64[M, 3]) -> (cost, da, db) {
      d = sum((a[:, None] - b) ** 2, -1)
      cost = mean(min(d, 0)) + mean(min(d, 1))
      da, db = grad(cost, a, b)
      return cost, da, db
    })";
  EXPECT_LT(Planned(text).at({20'000, 20'000}).report.min_workspace_bytes, 32 * kMebibytes);
  expectResultsKept(text, {{{"N", 1}, {"M", 1}}, {{"N", 9}, {"M", 13}}});
}

TEST(Pairs, OfAConstantSizeAreTiledOnlyIfLarge) {
  for (const auto& [rows, isTiled] : {std::pair(362, false), std::pair(363, true)}) {
    const Planned model(fmt::format(R"(export fn f(x: f64[{}, 2]) -> (g) {{
      return grad(sin(sum(exp(x @ x.T))), x) }})",
                                    rows));
    EXPECT_EQ(model.at({}).report.min_workspace_bytes < 8 * rows * rows, isTiled) << rows;
  }
}

TEST(Pairs, AreComputedAgainOnlyIfTheyOutgrowTheCache) {
  const Planned model(R"(dim N
    export fn f(x: f64[N]) -> (g) { return grad(sin(sum(exp(x[:, None] * x))), x) })");
  EXPECT_EQ(model.at({1023}).report.recomputed_share, 0);
  EXPECT_GT(model.at({1024}).report.recomputed_share, 0);
}

TEST(Pairs, ThatManyProductsReadAreStoredOnce) {
  const Planned model(R"(dim N
    export fn f(x: f64[N]) -> (v) {
      K = exp(-(x[:, None] - x) ** 2)
      v = x
      for scale in [1, 2, 3, 4, 5, 6, 7, 8] { v = K.T @ (scale / (K @ v)) }
      return v
    })");
  EXPECT_EQ(model.at({1000}).report.recomputed_share, 0);
}

class Rows : public testing::TestWithParam<const char*> {};

TEST_P(Rows, AreNeverStored) {
  const std::string text = fmt::format(R"(dim T, B
    fn run(us, w) {{
      h = zeros([us.shape[1], 32], f64)
      for u in us {{ h = sin(h @ w / 8 + u); collect hs = h }}
      return hs
    }}
    fn by_index(us, w) {{
      h = zeros([us.shape[1], 32], f64)
      for t in range(len(us)) {{ h = sin(h @ w / 8 + us[t]) }}
      return h
    }}
    fn batch_first(us, w) {{
      h = zeros([len(us), 32], f64)
      for t in range(us.shape[1]) {{ h = sin(h @ w / 8 + us[:, t]) }}
      return h
    }}
    export fn f(xs: f64[T, B, 2], at: i64[B], u: f64[2, 32], w: f64[32, 32]) -> (cost, du, dw) {{
      hs = run(xs @ u, w)
      cost = {}
      du, dw = grad(cost, u, w)
      return cost, du, dw
    }})",
                                       GetParam());
  // The rows of one loop would take 98 MiB.
  const runtime::MemoryPlan plan = Planned(text).at({100'000, 4}, 12 * kMebibytes);
  EXPECT_EQ(plan.status, KILN_OK) << plan.report.message;
  for (const kiln_loop_report& loop : plan.loops) EXPECT_LE(loop.forward_steps, 4 * loop.steps);
  expectResultsKept(text, {{{"T", 3}, {"B", 1}}, {{"T", 10}, {"B", 2}}});
}

INSTANTIATE_TEST_SUITE_P(
    Spellings, Rows,
    testing::Values(
        "sum(hs[-2])", "sum(hs[-3:] ** 2) + sum(hs[0] * hs[T // 2])", "mean(hs[::4] ** 2) - mean(hs[2:])",
        "sum((hs[2:] - 2 * hs[1:-1] + hs[:-2]) ** 2 * xs[1:-1, :, :1])",
        "sum(max(hs, 0)) + min(maximum(hs, 0.5)) + sum(logsumexp(hs, 0))",
        "cross_entropy(swapaxes(hs, 0, 1) @ w, i64(xs[:, :, 0].T > 0))", "sum(softmax(hs @ w[0], 0) ** 2)",
        "sum(hs[at, arange(B)]) + sum(hs[at[0]])", "sum(hs[arange(T // 100 + 5) * 7 % T] ** 2)",
        "sum(by_index(tanh(xs @ u), w))", "sum(run((xs @ u)[::-1] + random_normal([T, B, 32], f64), w)[-1])",
        "sum(run(run(hs @ w, w) @ w, w)[-1])",
        "mean(tanh(concatenate([hs, run((xs @ u)[::-1], w)[::-1]], -1) @ reshape(w[:2], [64])) ** 2)",
        "sum(grad(sum(hs ** 2), w) ** 2)", "sum(var(hs, 0))",
        "sum(sum(softmax(hs @ w[0], 0)[..., None] * hs, 0) ** 2)", "mean(concatenate([hs[:1] * 0, hs]) ** 2)",
        "sum(batch_first(swapaxes(xs, 0, 1) @ u, w))"));

TEST(Rows, ThatAGradientIsTakenByAreKept) {
  expectResultsKept(R"(dim T
    export fn f(xs: f64[T, 2], u: f64[2, 32]) -> (dus, dhs) {
      us = xs @ u
      h = u[0]
      for x in us { h = sin(h + x); collect hs = h }
      dus, dhs = grad(sum(hs ** 2), us, hs)
      return dus, dhs
    })",
                    {{{"T", 0}}, {{"T", 9}}});
}

TEST(Rows, MayBeEmpty) {
  expectResultsKept(R"(dim T, N
    export fn f(xs: f64[T, 0, 2], u: f64[2, N]) -> (g) {
      h = zeros([0, N], f64)
      for x in xs @ u { h = sin(h + x); collect hs = h }
      return grad(sum((hs @ u.T) ** 2), u)
    })",
                    {{{"T", 5}, {"N", 3}}});
}

TEST(Rows, OfStackedLayersStillHaveTheirProductsBatched) {
  const Model model(R"(dim T
    export fn f(xs: f32[T, 64], u: f32[64, 64], w: f32[64, 64]) -> (k) {
      h, k = u[0], u[1]
      for x in xs { h = tanh(h @ w + x); collect hs = h }
      for x in hs @ u { k = tanh(k @ w + x) }
      return k
    })",
                    "batch-steps");
  EXPECT_EQ(model.structure().productsInSteps, 2);
  EXPECT_EQ(model.structure().otherProducts, 1);
}

std::string stackOf(int layers, const char* rows = "B", const char* pin = "") {
  return fmt::format(R"(dim B
    export fn f(x: f64[{}, 16], w: f64[16, 16]) -> (g) {{
      for k in [k for k in range({})] {} {{
        x = x + tanh(sin(x - mean(x, 0)) @ w)
      }}
      return grad(sum(x * x), w)
    }})",
                     rows, layers, pin);
}

TEST(Stretches, AreReplayedOnlyAsFarAsTheBudgetNeeds) {
  for (const char* target : {"cpu", "cuda"}) {
    const Planned model(stackOf(36), target);
    const kiln_memory_report ample = model.at({100'000}).report;
    EXPECT_EQ(ample.recomputation_count, 0);
    EXPECT_LT(ample.min_workspace_bytes, ample.workspace_bytes / 4);
    const kiln_memory_report half = model.at({100'000}, ample.workspace_bytes / 2).report;
    const kiln_memory_report least = model.at({100'000}, ample.min_workspace_bytes).report;
    EXPECT_GT(half.recomputed_share, 0);
    EXPECT_LT(half.recomputed_share, least.recomputed_share);
    EXPECT_LT(least.recomputed_share, 0.5);
    EXPECT_STREQ(least.recomputations[0].source, "model.kiln:4");
    EXPECT_EQ(least.workspace_bytes, ample.min_workspace_bytes);
  }
  expectResultsKept(stackOf(9), {{{"B", 1}}, {{"B", 7}}});
}

TEST(Stretches, WithATiedWeightDoNotHoldEveryTermOfItsGradient) {
  const Planned model(R"(dim B
    export fn f(b: f32[B, 300], w: f32[300, 300]) -> (g) {
      z, shift = b, sin(b @ w)
      for k in [k for k in range(49)] { z = tanh(shift + z @ w) }
      return grad(sum(z), w)
    })");
  const int64_t activation = int64_t{10'000} * 300 * 4;
  EXPECT_LT(model.at({10'000}).report.min_workspace_bytes, 32 * activation);
}

TEST(Stretches, AreNotMadeOfSmallOrPinnedLayers) {
  EXPECT_EQ(Model(stackOf(12, "64"), kLastPass).function().stretchCount, 0);
  EXPECT_GT(Model(stackOf(12, "1024"), kLastPass).function().stretchCount, 0);
  EXPECT_EQ(Model(stackOf(12, "B", "checkpoint(every=3)"), kLastPass).function().stretchCount, 0);
}

TEST(Workspace, DoesNotDependOnWhichSideABiasIsAdded) {
  const auto leastBudget = [](const char* layer) {
    const Planned model(fmt::format(R"(dim B
      export fn f(x: f32[B, 300], w: f32[300, 300], bs: f32[12, 300]) -> (g) {{
        for b in [bs[k] for k in range(12)] {{ x = tanh({}) }}
        return grad(sum(x), bs)
      }})",
                                    layer));
    return model.at({10'000}).report.min_workspace_bytes;
  };
  EXPECT_EQ(leastBudget("b + x @ w"), leastBudget("x @ w + b"));
}

TEST(Workspace, HoldsNoWideCopyOfAMaskThatIsSummedTwice) {
  const std::string text = R"(dim N
    export fn f(x: f32[N, N]) -> (by_row, by_column) {
      mask = x > 0.5
      return sum(mask, 1), sum(mask, 0)
    })";
  for (const char* target : {"cpu", "cuda"})
    EXPECT_LT(Planned(text, target).at({3000}).report.workspace_bytes, 2 * 3000 * 3000) << target;
  expectResultsKept(text, {{{"N", 7}}});
}

TEST(Workspace, HoldsThreeMatricesForTheGradientOfACholeskyFactorOnAGpu) {
  const Planned model(
      "dim N\nexport fn f(a: f64[N, N]) -> (g) { return grad(sum(log(diagonal(cholesky(a)))), a) }", "cuda");
  EXPECT_LT(model.at({1000}).report.workspace_bytes, 3.1 * sizeof(double) * 1000 * 1000);
}

TEST(Workspace, IsPlannedForTheGradientOfAnOdeThatSeeksAMinimumAtEachStep) {
  // The solvers take derivatives of their own, which must not count towards the limit on its order.
  const Planned model(R"(import "std/ode.kiln" as ode
    import "std/optimize.kiln" as optimize
    export fn f(p: f64) -> (g) {
      fn slope(t, y) {
        fn cost(x) { return (x - t + p) ** 2 }
        return relu(optimize.lbfgs(cost, f64(0.5))) - y
      }
      return grad(ode.solve(slope, f64(1), [0, 2])[1], p)
    })");
  EXPECT_EQ(model.at({}).status, KILN_OK);
}

TEST(Report, CountsTheReplaysOfEveryDerivativeOfALoop) {
  const std::string text = R"(dim T
    export fn f(xs: f64[T], w: f64[64]) -> (a, b, J) {
      h = w
      for x in xs checkpoint(every=4) { h = sin(h * w + x) }
      return grad(sum(h), w), grad(sum(h * h), w), jacobian(h[:3], w)
    })";
  const Model model(text, kLastPass);
  const ir::Tape& tape = model.function().tapes.at(0);
  const interpreter::Outcome counted = model.run({{"T", 10}, {tape.segment, 4}, {tape.slots, 2}});
  EXPECT_GT(counted.stepCounts.at(0), 2 * 10);
  EXPECT_EQ(Planned(text).at({10}).loops.at(0).forward_steps, counted.stepCounts.at(0));
}

TEST(Floor, IsNamedByItsLine) {
  const Planned model(R"(dim N
    export fn f(x: f64[N]) -> (y) {
      v = sin(x)
      L = cholesky(exp(-abs(v[:, None] - v)))
      return L @ v
    })");
  EXPECT_THAT(model.at({1000}, kMebibytes).report.message, testing::HasSubstr("model.kiln:4 sets the floor"));
}

}  // namespace
}  // namespace kiln::loops
