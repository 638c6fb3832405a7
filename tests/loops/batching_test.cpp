// Loops over examples, with everything in them that the batching transform must go through.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/frontend/frontend.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "tests/loops/model.h"

namespace kiln::loops {
namespace {

/// What stands for each `row`, `xs: f64[5, 8]` and `ids: i64[5]`, after `h = zeros([8])`. It adds to `cost`.
struct MapCase {
  const char* name;
  const char* statements;
  bool fails = false;
};

const MapCase kMapCases[] = {
    {"Recurrence", "for x in xs { h = tanh(x + h @ w) }; cost += sum(h)"},
    {"MatrixOnTheLeft", "for x in xs { h = tanh(x + w @ h); cost += h[0] }"},
    {"RowsKnowTheirPlace", "for x in xs { h = tanh(x + h @ w) }; cost += row * sum(h)"},
    {"RowsLeaveByBreak",
     "for x in xs { break if x[0] > 0.5; h = tanh(x + h @ w); cost += h[1] }; cost += sum(h)"},
    {"RowsLeaveTwoLoops", R"(
      for x in xs { for z in xs { h = tanh(x * z + h @ w); break if z[1] > 0.3 }; break if x[0] > 0.5 }
      cost += sum(h))"},
    {"AllRowsBreakTogether",
     "for t, x in range(5), xs { h = tanh(x + h @ w); break if t == 2 }; cost += sum(h)"},
    {"ExpensiveBranch", R"(
      for x in xs { if x[0] > 0 { h = tanh(x + h @ w); cost += h[2] } else { h = sin(h @ w) + 1 } }
      cost += sum(h))"},
    {"CheapBranch",
     "for x in xs { h = h @ w / 4 + x; if x[0] > 0 { cost += log(x[0]) * h[0] } else { h = -h } }"},
    {"BranchThatAllRowsTake",
     "for x in xs { h = h @ w / 4 + x; if w[0, 0] * N > -3 { h = tanh(h); cost += h[0] } }"},
    {"LoopInABranch", "if xs[0, 0] > 0 { for x in xs { h = tanh(x + h @ w) }; cost += sum(h) }"},
    {"Embedding", "for i in ids { h = tanh(w[i] + h @ w); cost -= log_softmax(h)[i] }"},
    {"IndexedCarry",
     "for i, x in ids, xs { h[i] = x[i]; h = tanh(h @ w); h[ids] += 0.1 }; cost += sum(sort(h) * arange(8))"},
    {"CollectedRows", "for x in xs { h = tanh(x + h @ w); collect hs = h }; cost += sum(cumsum(hs, 0) ** 2)"},
    {"Factorizations", R"(
      for x in xs { h = tanh(x + h @ w) }
      a = outer(h, h) + eye(8)
      cost += sum(solve_triangular(cholesky(a), h) + solve(w + 9 * eye(8), h)) + qr(a)[1][0, 1])"},
    {"Convolutions", R"(
      for x in xs { h = tanh(x + h @ w) }
      image = reshape(h, [1, 1, 8])
      cost += sum(conv(image, w[None, :1, :3]) ** 2) + sum(max_pool(conv(w[None, :1], image[..., :3]), 2)))"},
    {"ChecksOfRowsThatHaveLeft", R"(
      for x in xs { break if x[0] > 0.5; assert x[0] <= 0.5, "it has left"; h = tanh(x + h @ w) }
      cost += sum(h))"},
    {"NanInRowsThatHaveLeft",
     "for x in xs { break if x[0] < 0; h = tanh(x + h @ w * log(x[0])) }; cost += sum(h)"},
    {"CheckThatFails", "for i in ids { h = tanh(w[4 * i] + h @ w) }; cost += sum(h)", true},
};

class MapsOfRecurrences : public testing::TestWithParam<MapCase> {};

TEST_P(MapsOfRecurrences, AreBatchedAndLeaveResultsAlone) {
  const std::string text = fmt::format(R"(dim N
    export fn f(examples: f64[N, 5, 8], all_ids: i64[N, 5], w: f64[8, 8]) -> (cost, lasts, by_w, by_examples) {{
      cost = 0.0
      for row, xs, ids in range(N), examples, all_ids {{
        h = zeros([8], f64)
        {}
        collect lasts = h
      }}
      return [cost, lasts] + grad(cost, w, examples, disconnected="zero")
    }})",
                                       GetParam().statements);
  Target eager;
  eager.thresholds.leastMapGain = 0;
  const Model plain(text, "dead-code", false), batched(text, "", true, eager);
  for (const ir::Node* node : batched.function().body->nodes) EXPECT_NE(node->op, ir::Op::Loop);
  for (const int64_t n : {0, 1, 7, 8, 19}) {
    const interpreter::Outcome expected = plain.run({{"N", n}});
    if (n == 19) ASSERT_EQ(expected.failure.has_value(), GetParam().fails);
    for (const int64_t quota : {1, 5000, 1 << 24}) {
      SCOPED_TRACE(testing::Message() << "N = " << n << ", quota = " << quota);
      const interpreter::Outcome found = batched.run({{"N", n}, {ir::kQuotaSymbol, quota}});
      expectSameResults(found, expected);
      if (expected.failure && found.failure) EXPECT_EQ(found.failure->message, expected.failure->message);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Batching, MapsOfRecurrences, testing::ValuesIn(kMapCases),
                         [](const auto& info) { return info.param.name; });

TEST(Batcher, GivesSmallFactorizationsABatch) {
  const std::string text = R"(
    export fn f(examples: f64[40, 3, 3]) -> (cost, slopes) {
      cost = 0.0
      for a in examples { cost += eigh(a)[0][0] * svd(a)[1][0] }
      return cost, grad(cost, examples)
    })";
  const Model plain(text, "dead-code", false), batched(text, "", true);
  std::vector<int> ranks;
  ir::forEachNode(*batched.function().body, [&](const ir::Node& node) {
    if (node.op == ir::Op::Eigh || node.op == ir::Op::Svd) ranks.push_back(node.operand(0)->rank());
  });
  EXPECT_EQ(ranks, std::vector({3, 3}));
  expectSameResults(batched.run({}), plain.run({}));
}

// The IR allows a loop both a count and a break, although the language has no spelling for it.
TEST(Batcher, RowsStopAtTheirOwnCountOrBreak) {
  const auto load = [] {
    ir::Module module = frontend::loadText("test.kiln", R"(dim N
      export fn f(examples: f64[N, 5, 8], counts: i64[N], w: f64[8, 8]) -> (lasts, by_w) {
        for xs, count in examples, counts {
          h = zeros([8], f64) + count
          for x in xs { h = tanh(x + h @ w); break if x[0] > 0.5 }
          collect lasts = h
        }
        return lasts, grad(sum(lasts), w)
      })");
    ir::Function& function = module.functions.front();
    const auto loopIn = [](const ir::Region& region) {
      return *std::ranges::find(region.nodes, ir::Op::Loop, &ir::Node::op);
    };
    const ir::Loop examples = ir::Loop::of(*loopIn(*function.body));
    ir::Loop steps = ir::Loop::of(*loopIn(*examples.body));
    steps.count = examples.sequences.back().element;
    steps.storeIn(*loopIn(*examples.body), function.graph);
    return module;
  };
  Target eager;
  eager.thresholds.leastMapGain = 0;
  const Model plain(load(), "dead-code", false), batched(load(), "", true, eager);
  for (const ir::Node* node : batched.function().body->nodes) EXPECT_NE(node->op, ir::Op::Loop);
  expectSameResults(batched.run({{"N", 19}}), plain.run({{"N", 19}}));
}

}  // namespace
}  // namespace kiln::loops
