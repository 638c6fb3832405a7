#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compiler/frontend/frontend.h"
#include "compiler/ir/rewrite.h"
#include "tests/loops/model.h"

namespace kiln::loops {
namespace {

/// A program over `N` rows or steps, and its structure at the end of the pipeline.
struct TilingCase {
  const char* name;
  Structure structure;
  const char* text;
};

const TilingCase kTilingCases[] = {
    {"ScalarRecurrence", {.batchesSteps = true}, R"((rs: f64[N], p: f64[3]) -> (cost, g) {
      v = 1.0; cost = 0.0
      for t, r in range(N), rs {
        cost += log(v) + r * r / v + sqrt(t + 1)
        v = 1.5 + p[0] * exp(r) / 4 + 0.3 * p[1] * v
        collect logs = log(v)
      }
      return logs, grad(cost, p) })"},
    {"CheapRecurrenceIsLeftAlone", {}, R"((rs: f64[N], p: f64) -> (v) {
      v = 1.0
      for r in rs { v = p * v + r * r }
      return v })"},
    {"DelayedElement", {.batchesSteps = true}, R"((rs: f64[N]) -> (v, last) {
      v = 1.0; last = 0.5
      for r in rs { v = v * last + exp(r - last); last = r }
      return v, last })"},
    {"VectorRecurrence",
     {.batchesSteps = true, .otherProducts = 5},
     R"((xs: f64[N, 8], u: f64[9, 8], w: f64[9, 9]) -> (gu, gw, gxs) {
      h = zeros([9])
      for x in xs { h = tanh(u @ x + w @ h) }
      gu, gw, gxs = grad(sum(h), u, w, xs)
      return gu, gw, gxs })"},
    {"BatchedRecurrence",
     {.runsInParallel = true,
      .batchesSteps = true,
      .productsInSteps = 3,
      .otherProducts = 4,
      .packedMatrices = 2},
     R"((xs: f64[5, N, 5], ys: f64[5, N], u: f64[5, 24], w: f64[24, 24], v: f64[24]) -> (cost, gu, gw) {
      h = zeros([N, 24]); cost = sum(w * w)
      for x, y in xs, ys { h = tanh(x @ u + h @ w / 4); cost += sum((h @ v - y) ** 2) / 3 }
      gu, gw = grad(cost, u, w)
      return cost, gu, gw })"},
    {"TokenRecurrence",
     {.runsInParallel = true, .batchesSteps = true, .productsInSteps = 3, .otherProducts = 5},
     R"((ids: i64[9, N], e: f64[3, 8], w: f64[8, 8], o: f64[8, 10]) -> (ge, gw, go) {
      h = zeros([N, 8]); cost = 0.0
      for i in ids checkpoint(every=5) { h = tanh(e[i] + h @ w); cost += sum(log_softmax(h @ o)[arange(N), i]) }
      ge, gw, go = grad(cost, e, w, o)
      return ge, gw, go })"},
    {"NestedBranchesAreBatchedForTheirOwnSteps",
     {.batchesSteps = true, .otherProducts = 7},
     R"((xs: f64[N, 8], w: f64[3, 8, 40]) -> (cost, g) {
      cost = 0.0; h = 0.0
      for x in xs {
        h = h * x[2] + 1
        if x[0] > 0 {
          z = x @ w[0]
          if max(z) > 1.5 { cost += h * logsumexp(z * (x @ w[1])) } else { cost += sum(sin(z)) }
        } else if x[1] > 0 { cost += sum(tanh(x @ w[2])) }
      }
      return cost, grad(cost, w) })"},
    {"ZerosThatStartASumAndACarry", {.runsInParallel = true}, R"((xs: f64[3, N], i: i64[N]) -> (g) {
      y = xs[0]
      for x in xs { y = x[i % N] }
      return grad(sum(y * y), xs) })"},
    {"BadIndexInOneTile", {.runsInParallel = true}, R"((xs: f64[3, N], e: f64[18]) -> (h) {
      h = zeros([N])
      for x in xs { h = h * x + e[arange(N) + i64(h)] }
      return h })"},
    {"CheckAcrossRowsIsLeftAlone", {}, R"((xs: f64[3, N]) -> (h) {
      h = zeros([N])
      for x in xs { h = h * x + x; assert any(h > 0.9) or N < 2, "none is large" }
      return h })"},
    {"TransposedWeights",
     {.productsInSteps = 1, .packedMatrices = 1},
     R"((xs: f32[N, 2, 24], w: f32[2, 24, 24]) -> (h) {
      h = zeros([2, 24])
      for x in xs { h = tanh(x + h @ w[1].T) }
      return h })"},
    {"RecurrenceWithLateCotangent",
     {.runsInParallel = true, .productsInSteps = 5},
     R"((xs: f64[3, N, 5], w: f64[5, 5]) -> (cost, gw) {
      h = ones([N, 5])
      for x in xs checkpoint(every=2) { h = tanh(x + h @ w) }
      cost = log(1 + sum(h * h))
      return cost, grad(cost, w) })"},
    {"RowsThatMeetAreTiledOnlyWithinAStep", {.tilesSteps = true}, R"((xs: f64[3, N, 4]) -> (h) {
      h = ones([N, 4])
      for x in xs { h = tanh(x - sum(h, axis=0)) }
      return h })"},
    {"InnerLoopIsNeverRepeatedAfterItsSteps", {.batchesSteps = true}, R"((xs: f64[N, 3]) -> (cost, firsts) {
      a = 1.0; b = 2.0; cost = 0.0
      for x in xs {
        for v in x { a, b = a * 0.5 + v * b, b * 0.5 + exp(-a * a) }
        collect firsts = a; cost += log(b)
      }
      return cost, firsts })"},
    {"BreakInsideAChunk", {.batchesSteps = true}, R"((rs: f64[N], p: f64) -> (cost, last, g) {
      v = 1.0; cost = 0.0; last = 0.5
      for t, r in range(N), rs { break if t == 13; cost += log(v) * exp(r - last); v = 1.5 + p * exp(r) / 4 + v / 9; last = r }
      return cost, last, grad(cost, rs) })"},
    {"DelayedElementAtABreak", {.batchesSteps = true}, R"((rs: f64[N]) -> (v, last) {
      v = 1.0; last = 0.5
      for t, r in range(N), rs { v = v * last + exp(r - last); last = r; break if t == 13 }
      return v, last })"},
    {"ProductsOfABranchAreBatchedForItsSteps",
     {.batchesSteps = true, .otherProducts = 5},
     R"((xs: f64[N, 8], u: f64[9, 8], w: f64[9, 9]) -> (gu, gw, gxs) {
      h = zeros([9])
      for x in xs { if x[0] > 0 { h = tanh(u @ x + w @ h) } }
      gu, gw, gxs = grad(sum(h), u, w, xs)
      return gu, gw, gxs })"},
    {"ConditionOnTheWholeBatchIsRepeatedByEachTile",
     {.runsInParallel = true, .productsInSteps = 1, .packedMatrices = 1},
     R"((xs: f64[4, N, 24], w: f64[24, 24]) -> (h) {
      h = zeros([N, 24])
      for x in xs { h = tanh(x + h @ w / 4); break if x[0, 0] > 0.3 }
      return h })"},
    {"ConditionOnACarryKeepsTheRowsTogether",
     {.tilesSteps = true, .productsInSteps = 1, .packedMatrices = 1},
     R"((xs: f64[4, N, 24], w: f64[24, 24]) -> (h) {
      h = zeros([N, 24])
      for x in xs { h = tanh(x + h @ w / 4); break if sum(h) > 9 }
      return h })"},
    {"IndependentSteps", {.runsInParallel = true}, R"((xs: f64[N, 20], z: f64[20]) -> (total, g, sums) {
      total = outer(z, z)
      for x in xs { total -= tan(outer(x, z)); collect sums = sum(x) }
      return total, grad(sum(total), z), sums })"},
    {"SumsThroughAnInnerLoop", {.runsInParallel = true}, R"((xs: f64[N, 3, 20], z: f64[20]) -> (g) {
      cost = 0.0
      for x in xs {
        h = outer(z, z)
        for row in x { h = tan(h / 4 + outer(row, z) / 4) }
        cost += sum(h)
      }
      return grad(cost, z) })"},
    {"SumsThroughTheVersionsOfAnInnerLoop",
     {.runsInParallel = true, .batchesSteps = true},
     R"((xs: f64[40, 9, N], a: f64[N]) -> (g) {
      cost = 0.0
      for x in xs {
        u = a
        for v in x { u = tanh(a * u + v - mean(u)) }
        cost += sum(u * u)
      }
      return grad(cost, a) })"},
    {"Softmax",
     {.runsInParallel = true},
     R"((x: f32[N, 32]) -> (y) { return softmax(x - mean(x, axis=1, keepdims=true)) })"},
    {"LoneReductions", {.runsInParallel = true}, R"((x: f32[N, 3], n: i64[N]) -> (s, m, p) {
      return sum(x * arange(N)[:, None]), prod(1 + x / 9, axis=0), any(n > 1) })"},
    {"ExtremesAndProductsInTiles",
     {.runsInParallel = true, .tilesForCache = true},
     R"((x: f64[N, 20], b: f64[20]) -> (p, low, high) {
      eta = x @ b
      shares = softmax(x * eta[:, None])
      return prod(1 + shares / 99, axis=0), -logsumexp(shares + 1, 1), any(shares > 0.2, 0) })"},
    {"PiecesOfAStepAreBatched", {.batchesSteps = true}, R"((xs: f64[N, 3]) -> (v) {
      v = zeros([5], f64)
      for x in xs {
        u = concatenate([exp(x), sin(x[:2])])
        u[1:3] = log(2 + x[1:])
        v = v * 0.5 + tanh(u)
      }
      return v })"},
    {"Regression",
     {.runsInParallel = true, .tilesForCache = true},
     R"((x: f64[N, 20], y: f64[N], group: i64[N], b: f64[20], z: f64[3]) -> (cost, gb, gz) {
      eta = x @ b + z[group]
      cost = sum(softplus(eta) - y * eta) + sum(z * z)
      gb, gz = grad(cost, b, z)
      return cost, gb, gz })"},
    {"Convolutional",
     {.runsInParallel = true, .tilesForCache = true, .otherProducts = 5},
     R"((x: f64[N, 1, 4, 4], labels: i64[N], k: f64[2, 1, 3, 3], w: f64[8, 5]) -> (cost, gk, gw) {
      h = relu(max_pool(conv(x, k, padding=1), 2))
      cost = cross_entropy(reshape(h, [N, 8]) @ w, labels) * N
      gk, gw = grad(cost, k, w)
      return gw, gk, gw })"},
    {"Attention",
     {.runsInParallel = true, .otherProducts = 2},
     R"((q: f64[4, N, 8], k: f64[4, N, 8]) -> (y) { return softmax(q @ k.mT) @ k })"},
    {"RowsThatAProductMerges",
     {.runsInParallel = true, .tilesForCache = true, .otherProducts = 2},
     R"((x: f64[N, 6, 8], w: f64[8, 8]) -> (gw) { return grad(sum(cumsum(tanh(cumsum(x, 1) @ w), 1) ** 2), w) })"},
    {"Sorting", {.runsInParallel = true}, R"((x: f64[N, 5]) -> (y) { return cumsum(sort(x), 1) })"},
    {"LargeProductsAreLeftAlone",
     {.otherProducts = 2},
     R"((x: f32[N, 300], w: f32[300, 120], v: f32[120, 300]) -> (y) { return relu(x @ w) @ v })"},
};

class Tiling : public testing::TestWithParam<TilingCase> {
 protected:
  const std::string text = "dim N\nexport fn f" + std::string(GetParam().text);
};

TEST_P(Tiling, HasItsStructureAndLeavesResultsAlone) {
  const Model plain(text, "dead-code", false);
  const Model tiled(text, "");
  EXPECT_EQ(tiled.structure(), GetParam().structure);
  for (const int64_t n : {0, 1, 19}) {
    const interpreter::Outcome expected = plain.run({{"N", n}});
    for (const int64_t quota : {1, 100, 2500, 1 << 24}) {
      SCOPED_TRACE(testing::Message() << "N = " << n << ", quota = " << quota);
      expectSameResults(tiled.run({{"N", n}, {ir::kQuotaSymbol, quota}}), expected);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Loops, Tiling, testing::ValuesIn(kTilingCases),
                         [](const auto& info) { return info.param.name; });

TEST(TileRows, LargeWeightsAreNotCutAcrossTheirRows) {
  for (const auto& [width, isCut] : {std::pair(256, true), std::pair(257, false)}) {
    const Model model(
        fmt::format(R"(export fn f(x: f32[1, {0}], up: f32[2000, {0}], down: f32[{0}, 2000]) -> (y) {{
      return tanh(x @ up.T) @ down.T }})",
                    width),
        "");
    EXPECT_EQ(model.structure().runsInParallel, isCut) << width;
  }
}

TEST(TileRows, StepsAreCountedOnceForAllTiles) {
  const Model model(R"(dim T, B
    export fn f(xs: f64[T, B, 4], w: f64[4, 4]) -> (g) {
      h = zeros([B, 4])
      for x in xs checkpoint(every=2) { h = tanh(x + h @ w) }
      return grad(sum(h), w)
    })",
                    "");
  EXPECT_TRUE(model.structure().runsInParallel);
  EXPECT_THAT(model.run({{"T", 5}, {"B", 40}}).stepCounts, testing::ElementsAre(9));
}

TEST(VersionLoops, AGatherBeyondTheEndReadsZeroAndNotThePadding) {
  const auto loadUnchecked = [] {
    ir::Module module = frontend::loadText("test.kiln", R"(dim N
      export fn f(ids: i64[9], a: f64[N, N]) -> (v) {
        v = a[0]
        for i in ids { u = cos(a @ v); v = u + u[i + 1] }
        return v
      })");
    ir::Function& function = module.functions.front();
    ir::rewriteNodes(function.graph, *function.body, [](ir::Builder&, const ir::Node& node) {
      return node.op == ir::Op::Check ? std::optional(ir::Values{}) : std::nullopt;
    });
    return module;
  };
  const Model plain(loadUnchecked(), "dead-code", false), versioned(loadUnchecked(), "");
  expectSameResults(versioned.run({{"N", 3}}), plain.run({{"N", 3}}));
}

}  // namespace
}  // namespace kiln::loops
