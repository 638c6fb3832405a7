// Programs whose least budget must not grow with their length.

#include <gtest/gtest.h>

#include "tests/loops/planned.h"

namespace kiln::loops {
namespace {

TEST(LeastBudget, OfALossOverCollectedRowsIsThatOfItsCarries) {
  for (const char* loss : {"sum(hs ** 2)", "mean((hs * w[0] - xs) ** 2)", "sum(log_softmax(hs @ w)[:, 0])"}) {
    const Planned model(fmt::format(R"(dim T
      export fn f(xs: f32[T, 64], w: f32[64, 64]) -> (g) {{
        h = zeros([64])
        for x in xs {{ h = tanh(x + h @ w); collect hs = h }}
        return grad({}, w)
      }})",
                                    loss));
    EXPECT_EQ(model.at({1'000'000}).report.min_workspace_bytes, model.at({1000}).report.min_workspace_bytes)
        << loss;
  }
}

TEST(LeastBudget, OfALoopOverExamplesDoesNotFollowTheirNumber) {
  const Planned model(R"(dim B
    export fn f(xs: f32[B, 50, 64], w: f32[64, 64]) -> (g) {
      cost = 0.0
      for sequence in xs {
        h = zeros([64])
        for x in sequence { h = tanh(x + h @ w) }
        cost += sum(h)
      }
      return grad(cost, w)
    })");
  EXPECT_EQ(model.at({1'000'000}).report.min_workspace_bytes, model.at({10}).report.min_workspace_bytes);
}

constexpr const char* kOpenLoop = R"(dim N
  export fn f(x: f64[N, N], limit: f64) -> (g) {{
    y = x
    while y[0, 0] > limit {{ y = sin(y) }}
    g = grad(sum(y), x)
    return {}
  }})";

TEST(LoopThatDataEnds, FitsEachBudgetWithoutKnowingItsSteps) {
  for (const char* result : {"g", "jvp(g, x, x)", "grad(sum(g * g), x)"}) {
    const Planned model(fmt::format(fmt::runtime(kOpenLoop), result));
    const int64_t matrix = int64_t{150} * 150 * 8;
    EXPECT_LE(model.at({150}).report.min_workspace_bytes, 32 * matrix) << result;
    EXPECT_LE(model.at({150}).report.workspace_bytes, 600 << 20) << result;
    const runtime::MemoryPlan plan = model.at({150}, 8 << 20);
    EXPECT_LE(plan.report.workspace_bytes, 8 << 20) << result;
    EXPECT_EQ(plan.loops[0].steps, -1);
    EXPECT_GE(plan.loops[0].snapshots, 4);
  }
}

TEST(LoopThatDataEnds, IsCheckpointedAtAnyOrder) {
  for (const char* result : {"grad(sum(grad(sum(g * g), x) ** 2), x)", "grad(sum(jvp(g, x, x) ** 2), x)"}) {
    const Planned model(fmt::format(fmt::runtime(kOpenLoop), result));
    EXPECT_LE(model.at({150}).report.min_workspace_bytes, 32 << 20) << result;
  }
}

TEST(LoopThatDataEnds, TapesTheElementsThatItsCounterPicksAndNotTheirTensor) {
  const Planned model(R"(dim N
    export fn f(x: f64[N]) -> (g) {
      y, i = x, 1
      while i < N { y[i] = y[i - 1] / 2 + sin(y[i]); i += 1 }
      return grad(sum(y), x)
    })");
  EXPECT_EQ(model.at({1'000'000}).loops[0].segment_steps, 1024);
}

TEST(Workspace, CountsOnlyTheModeOfAJacobianThatTheCallTakes) {
  const Planned model(R"(dim P, T
    export fn f(p: f64[P], x: f64[T]) -> (J) {
      s = zeros([100], f64)
      for v in x { s = tanh(roll(s, 1, 0) + mean(sin(p * v))); collect states = s[0] }
      return jacobian(states, p)
    })");
  const runtime::MemoryPlan byColumns = model.at({2, 100'000});
  EXPECT_LE(byColumns.report.workspace_bytes, 4 << 20);
  EXPECT_EQ(byColumns.loops[0].steps, 0);
  EXPECT_EQ(model.at({100'000, 2}).loops[0].steps, 2);
}

TEST(Workspace, CountsOnlyTheVersionOfALoopThatTheCallTakes) {
  const Planned model(R"(dim T, K
    export fn f(ys: f64[T], a: f64[K, K]) -> (g) {
      h = a[0]
      for y in ys { h = tanh(a @ h + y) }
      return grad(sum(h), a)
    })");
  for (const int64_t order : {2, 4, 8, 9}) {
    const runtime::MemoryPlan plan = model.at({100'000, order});
    EXPECT_EQ(plan.loops[0].steps, 100'000);
    EXPECT_LE(plan.report.workspace_bytes, 100'000 * order * 2 * sizeof(double) + (1 << 20));
  }
}

TEST(Workspace, OfACheckpointedListStillHoldsOnlyATileOfIndependentRows) {
  const Planned model(R"(dim B
    blocks = [Dense(64, 64) for i in range(8)]
    export fn f(x: f32[B, 64]) -> (g) {
      h = x
      for block in blocks checkpoint(every=4) { h += tanh(block(h)) }
      return grad(mean(h * h), blocks[0].W)
    })");
  EXPECT_LE(model.at({1 << 20}).report.workspace_bytes, 4 << 20);
}

TEST(Workspace, OfACheckpointedListHoldsOnlyWhatPassesBetweenItsGroups) {
  const auto bytesWith = [](const char* pin) {
    return Planned(fmt::format(R"(dim N
      export fn f(x: f32[N]) -> (g) {{
        h = x
        for k in [i for i in range(16)] {} {{ h = sin(cumsum(sin(cumsum(h, 0)), 0)) }}
        return grad(sum(h), x)
      }})",
                               pin))
        .at({1 << 20})
        .report.workspace_bytes;
  };
  EXPECT_LE(2 * bytesWith("checkpoint(every=4)"), bytesWith(""));
}

}  // namespace
}  // namespace kiln::loops
