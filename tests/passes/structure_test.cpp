#include <fmt/core.h>
#include <gmock/gmock.h>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"
#include "tests/passes/program.h"

namespace kiln::testing {
namespace {

using ir::Op;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

/// The IR of `f(arguments) { statements; return y }` as it stands after a pass.
class Shaped {
 public:
  Shaped(const char* arguments, const char* statements, std::string_view lastPass = "contract")
      : program_(
            fmt::format("dim T, B\nexport fn f({}) -> (y) {{\n{}\nreturn y\n}}", arguments, statements)) {
    program_.compile({.lastPass = lastPass});
    ir::forEachNode(body(), [&](const ir::Node& node) {
      if (node.op == Op::Loop) loops_.push_back(ir::Loop::of(node));
    });
  }

  const ir::Region& body() const { return *program_.function().body; }
  const std::vector<ir::Loop>& loops() const { return loops_; }
  const ir::Region& forward() const { return *loops_.front().body; }
  const ir::Region& reverse() const { return *loops_.back().body; }

  /// What the first loop stacks at each step.
  std::vector<std::string> tape() const {
    std::vector<std::string> types;
    for (const ir::Output& output : loops_.front().outputs) types.push_back(output.part->type.str());
    return types;
  }

 private:
  Program program_;
  std::vector<ir::Loop> loops_;
};

int count(const ir::Region& region, Op op) {
  int found = 0;
  ir::forEachNode(region, [&](const ir::Node& node) { found += node.op == op; });
  return found;
}

TEST(Tape, IsAbsentForALoopThatOnlyAccumulates) {
  for (const char* lastPass : {"dead-code", "contract"}) {
    const Shaped ir("xs: f64[T], w: f64[9]",
                    "s = w; for x in xs { s += exp(w * x) }; y = grad(sum(s * s), w)", lastPass);
    EXPECT_EQ(ir.loops().size(), 2);
    EXPECT_THAT(ir.tape(), IsEmpty());
  }
}

TEST(Tape, IsAbsentWhereOnlyTheLastRowIsRead) {
  const Shaped ir("xs: f64[T], w: f64",
                  "h = w; for x in xs { h += x; collect hs = h * 2 }; y = grad(hs[-1] ** 2, w)", "dead-code");
  EXPECT_THAT(ir.tape(), IsEmpty());
  for (const ir::Sequence& sequence : ir.loops().back().sequences)
    EXPECT_EQ(sequence.whole->producer, nullptr);
}

TEST(Tape, OfARecurrentNetworkIsItsStateAndTheArgumentOfItsTanh) {
  const Shaped ir("xs: f32[T, B, 8], wx: f32[8, 64], wh: f32[64, 64]",
                  "h = zeros([B, 64]); for x in xs { h = tanh(x @ wx + h @ wh) }; y = grad(sum(h), wh)");
  EXPECT_EQ(ir.loops().size(), 2);
  EXPECT_THAT(ir.tape(), ElementsAre("f32[B, 64]", "f32[B, 64]"));
  EXPECT_EQ(count(ir.reverse(), Op::Tanh), 0);
  EXPECT_EQ(count(ir.reverse(), Op::Matmul), 2);
}

TEST(Tape, OfAGatedNetworkSavesRepeatingItsProduct) {
  const Shaped ir("xs: f32[T, B, 256], w: f32[64, 256]", R"(
      h, c = zeros([B, 64]), zeros([B, 64])
      for x in xs {
        i, f, g, o = split(x + h @ w, 4, axis=1)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)
      }
      y = grad(sum(h), w))");
  EXPECT_LE(ir.tape().size(), 7);
  EXPECT_EQ(count(ir.reverse(), Op::Update), 0);
  EXPECT_EQ(count(ir.reverse(), Op::Matmul), 2);
  EXPECT_EQ(count(ir.reverse(), Op::Concat), 1);
}

TEST(Tape, HoldsTheRowsReadRatherThanTheTable) {
  const Shaped ir(
      "table: f64[B, 2], ids: i64[T]",
      "m, h = table, ones([2]); for i in ids { h = h * m[i]; m[i] = h }; y = grad(sum(h), table)");
  EXPECT_THAT(ir.tape(), UnorderedElementsAre("f64[2]", "f64[2]"));
}

TEST(Tape, NeverHoldsAMaximumThatItsDerivativeLooksFor) {
  const Shaped ir("xs: f64[T, 32], a: f64[32, 32]",
                  "v = a[0]; for x in xs { v = max(v[:, None] * x + a, 0) }; y = grad(sum(v), a)");
  int maxima = 0;
  ir::forEachNode(ir.reverse(), [&](const ir::Node& node) {
    maxima += node.op == Op::Reduce && node.get<ir::Reduction>().combiner == ir::Combiner::Max;
  });
  EXPECT_EQ(maxima, 1);
}

TEST(ReverseLoop, AddsToATableInPlace) {
  for (const char* statements :
       {"y = 0.0; for i in ids { y += sin(table[i, 0]) }; y = grad(y, table)",
        "y = 0.0; for i in ids { y += sum(sin(exp(table).T[:, i])) }; y = grad(y, table)",
        "y = 0.0; for i in ids { if i > 0 { y += sin(table[i, 0]) } }; y = grad(y, table)"}) {
    const Shaped ir("table: f64[B, 2], ids: i64[T]", statements, "form-branches");
    ir::forEachNode(ir.reverse(), [&](const ir::Node& node) {
      const bool isLarge =
          !node.results.empty() && ir::mentions(ir::elementCount(node.result()->shape()), "B");
      EXPECT_TRUE(!isLarge || node.op == Op::Scatter || node.op == Op::If) << statements;
    });
    EXPECT_EQ(count(ir.reverse(), Op::Check), 0);
  }
}

TEST(ReverseLoop, KeepsThePinAndIsMarkedAsADerivative) {
  const Shaped ir("xs: f64[T], w: f64",
                  "h = w; for x in xs checkpoint(every=7) { h = sin(h * x) }; y = grad(h, w)");
  EXPECT_TRUE(ir.loops().back().reverse);
  EXPECT_EQ(ir.loops().back().pin.every, 7);
  EXPECT_TRUE(ir.loops().back().stepsRun->producer->origin.derivative);
}

TEST(Simplify, MergesAndFolds) {
  const Shaped ir("x: f64[T]", "y = exp(x + 2) * exp(2 + x) + x ** 2 * sum(eye(3))");
  EXPECT_EQ(count(ir.body(), Op::Exp), 1);
  EXPECT_EQ(count(ir.body(), Op::Pow) + count(ir.body(), Op::Reduce), 0);
}

TEST(Simplify, StepsAlongATensorThatTheIndexPicksFrom) {
  const Shaped ir("x: f64[T]", "y = 0.0; for t in range(T) { y = y * x[t] + 1 }");
  EXPECT_EQ(ir.loops().front().sequences.size(), 1);
  EXPECT_EQ(count(ir.body(), Op::Gather) + count(ir.body(), Op::Check), 0);
}

TEST(Simplify, SelectsInsteadOfBranchingOnScalars) {
  EXPECT_EQ(count(Shaped("x: f64", "if x > 0 { y = x * 2 } else { y = -x }").body(), Op::If), 0);
  EXPECT_EQ(count(Shaped("x: f64", "y = x; if x > 0 { assert x < 9, \"big\"; y = x * 2 }").body(), Op::If),
            1);
}

TEST(Hoist, MovesInvariantsOutOfLoopsAndTheirBranches) {
  const Shaped ir("xs: f64[T], w: f64[9]",
                  "y = w; for x in xs { y = y * exp(w) + x; if x > 0 { y += log(w) } }");
  EXPECT_EQ(count(ir.forward(), Op::Exp), 0);
  EXPECT_EQ(count(ir.forward(), Op::Log), 0);
}

TEST(Branches, AnExpensiveOneIsFormedAgainWithAllItsWork) {
  const Shaped ir("xs: f64[T], w: f64[40, 40]",
                  "h = w[0]; for x in xs { if x > 0.5 { h = tanh(w @ h) } }; y = grad(sum(h), w)",
                  "form-branches");
  EXPECT_EQ(count(ir.forward(), Op::If), 1);
  for (const ir::Loop& loop : ir.loops())
    for (const ir::Node* node : loop.body->nodes)
      EXPECT_TRUE(node->op == Op::If || node->result()->rank() == 0);
}

TEST(Branches, OfARareOneNothingExpensiveIsDoneForAllSteps) {
  const Shaped ir("xs: f64[T, 64], w: f64[64, 512]",
                  "y = 0.0; for x in xs { if x[0] > 0.9 { y += logsumexp(x @ w) } }; y = y + grad(y, w)", "");
  int exponentials = 0;
  ir::forEachNode(ir.body(), [&](const ir::Node& node) {
    if (node.op != Op::Tile) return;
    // Only the tile of the steps that take the branch ends at a count of them.
    const ir::Tile tile = ir::Tile::of(node);
    if (tile.end->producerIf(Op::Reduce)) exponentials += count(*tile.body, Op::Exp);
  });
  EXPECT_GT(exponentials, 0);
  EXPECT_EQ(count(ir.body(), Op::Exp), exponentials);
}

TEST(Branches, AStepTouchesOnlyThePartOfAGradientThatItsArmAddsTo) {
  const Shaped ir("xs: f64[T, 40], w: f64[3, 40, 40]", R"(
      h = xs[0]
      for x in xs {
        if h[0] > 0 { z = x @ w[0] } else if h[1] > 0 { z = x @ w[1] } else { z = x @ w[2] }
        h = tanh(z)
      }
      y = grad(sum(h), w))",
                  "form-branches");
  EXPECT_EQ(count(ir.reverse(), Op::Update), 3);
  EXPECT_EQ(std::ranges::count(ir.reverse().nodes, Op::Update, &ir::Node::op), 0);
}

TEST(Tiles, DoNotEachRepeatMostOfAStep) {
  const Shaped ir("xs: f64[T, 64], w: f64[64, 512]",
                  "y = 0.0; for x in xs { y += logsumexp(x @ w) }; y = grad(y, w)", "tile-loop-rows");
  EXPECT_EQ(count(ir.body(), Op::Tile), 0);
}

TEST(BatchMaps, KeepsALoopOnScalarsForCallsWithFewRows) {
  const Shaped ir("xs: f64[B, T]",
                  "y = 0.0; for row in xs { h = 0.0; for x in row { h = tanh(h + x) }; y += h }",
                  "batch-maps");
  const auto choice = std::ranges::find(ir.body().nodes, Op::If, &ir::Node::op);
  ASSERT_NE(choice, ir.body().nodes.end());
  EXPECT_GT(count(*(*choice)->regions[0], Op::Tile), 0);
  EXPECT_EQ(count(*(*choice)->regions[1], Op::Tile), 0);
}

TEST(Tape, HoldsOnlyTheElementsReadAfterABreak) {
  const Shaped ir("a: f64, dim T", R"(
      h = ones([T + 2], f64)
      for i in range(2, T + 2) { break if h[i - 1] > 1e9; h[i] = a * h[i - 1] * h[i - 2] }
      y = grad(sum(h), a))");
  EXPECT_THAT(ir.tape(), ::testing::Each(::testing::AnyOf("f64", "bool")));
}

TEST(ArrangeProducts, ComputesATransposedResultDirectly) {
  const Shaped ir("x: f32[T, B], w: f32[64, B]", "y = grad(sum(sin(x @ w.T)), w)");
  EXPECT_EQ(ir.body().results[0]->producer->op, Op::Matmul);
}

TEST(ArrangeProducts, ADerivativeSumsTheOperandAndNotTheProduct) {
  const Shaped ir("x: f32[T, B], w: f32[B, B], shift: f32[B]", "y = grad(sum(sin((x - shift) @ w)), shift)",
                  "arrange-products");
  int singleRows = 0;
  ir::forEachNode(ir.body(), [&](const ir::Node& node) {
    if (node.op == Op::Matmul && node.result()->shape().front() == 1) ++singleRows;
  });
  EXPECT_EQ(singleRows, 1);
  EXPECT_EQ(count(ir.body(), Op::Matmul), 2);
}

TEST(Rewrites, DoNotDrawWorkIntoABranchOfALoop) {
  for (const char* statements :
       {"p = a @ a; y = a; for k in ks { if k > 0 { y += p.T } }",
        "p = stack([a, a * a]) @ stack([-a, a]); y = a; for k in ks { if k > 0 { y += sum(p, 0) } }",
        "p = softmax(a); y = 0.0; for k in ks { break if k < 0; y += log(p[k, 0]) }",
        "p = sum(exp(a), 0); y = 0.0; for k in ks { break if k < 0; y += log(p[k]) }"}) {
    const Shaped ir("a: f64[B, B], ks: i64[T]", statements);
    EXPECT_EQ(count(ir.forward(), Op::Matmul) + count(ir.forward(), Op::Exp), 0) << statements;
  }
}

TEST(Contract, LeavesTheUsersSumsAsTheyAreWritten) {
  const Shaped ir("xs: f64[T], a: f64", "y = a; for x in xs { y = a * y - x * x }");
  EXPECT_EQ(ir.loops().front().carries.front().next->producer->op, Op::Sub);
}

TEST(Contract, LeavesOneFusedOperationOnADerivativesCarriedChain) {
  const Shaped reverse("xs: f64[T], a: f64",
                       "v, s = a, 0.0; for x in xs { s += v * x; v = x * v }; y = grad(s + v, a)");
  EXPECT_EQ(count(*reverse.loops().back().body, Op::Fma), 1);
  EXPECT_EQ(count(*reverse.loops().back().body, Op::Add), 0);
}

TEST(CholeskyAdjoint, TakesThePlaceOfProductsAndSolvesUnlessItIsSmall) {
  const Shaped large("a: f64[B, B]", "y = grad(sum(sin(cholesky(a))), a)", "expand-small");
  EXPECT_EQ(count(large.body(), Op::Matmul) + count(large.body(), Op::SolveTriangular), 0);
  EXPECT_GE(count(large.body(), Op::CholeskyAdjoint), 1);
  const Shaped small("a: f64[B, 3, 3]", "y = grad(sum(sin(cholesky(a))), a)", "expand-small");
  EXPECT_EQ(count(small.body(), Op::CholeskyAdjoint), 0);
}

TEST(ExpandSmall, LeavesOnlyLargeWorkToTheLibrary) {
  const Shaped small("a: f64[B, 3, 3]", "y = solve(a, a @ cholesky(a))", "expand-small");
  for (const Op op : {Op::Matmul, Op::Cholesky, Op::SolveTriangular, Op::Lu})
    EXPECT_EQ(count(small.body(), op), 0);
  const Shaped large("a: f64[40, 40]", "y = grad(sum(solve(a, a[0])), a) @ a", "expand-small");
  EXPECT_EQ(count(large.body(), Op::Lu), 1);
  EXPECT_EQ(count(large.body(), Op::Matmul), 1);
}

TEST(SplitComponents, LeavesNoSumOverAShortAxis) {
  const Shaped pairs("p: f64[B, 3]", "d = p[:, None] - p; y = exp(sum(d * d, 2))", "split-components");
  EXPECT_EQ(count(pairs.body(), Op::Reduce), 0);
}

TEST(SplitComponents, LeavesWorkThatFillsItsVectors) {
  const Shaped flat("p: f64[B, 3]", "y = exp(p) * p", "split-components");
  EXPECT_EQ(count(flat.body(), Op::Exp), 1);
  const Shaped rows("p: f32[B, 16]", "y = exp(p) / sum(p, 1, keepdims=true)", "split-components");
  EXPECT_EQ(count(rows.body(), Op::Exp), 1);
}

TEST(BatchMaps, TakesAnEnsembleWhoseMembersLeaveByBreak) {
  const Shaped ir("starts: f64[B, 2]", R"(for s in starts {
    for k in range(1000) { break if s[0] > 9; s += stack([s[1], -s[0]]) / norm(s) }
    collect y = s
  })",
                  "split-components");
  const auto isBatched = [](const ir::Carry& carry) {
    return carry.current->dtype() == ir::DType::F64 && carry.current->rank() == 1 &&
           !carry.current->shape()[0].isConstant();
  };
  EXPECT_TRUE(std::ranges::any_of(
      ir.loops(), [&](const ir::Loop& loop) { return std::ranges::count_if(loop.carries, isBatched) == 2; }));
}

TEST(FuseBorders, StoresNoPadShiftOrRoll) {
  const Shaped ir("u: f32[B, T]", "p = pad(u, [[1, 1], [0, 0]]); y = p[2:] + p[:-2] * roll(u, 1, 1)",
                  "fuse-borders");
  EXPECT_EQ(count(ir.body(), Op::Update) + count(ir.body(), Op::Concat), 0);
}

TEST(FuseBorders, StoresWhatAProductReads) {
  const Shaped ir("u: f32[B, T]", "p = pad(u, [[1, 1], [0, 0]]); y = (p @ p.T)[0, 0] + p", "fuse-borders");
  EXPECT_EQ(count(ir.body(), Op::Update), 1);
}

TEST(GatherResults, ComputesOnATableOnlyIfThatCannotCostMuch) {
  const auto lengthOfLgamma = [](const char* statements) {
    const Shaped ir("v: f64[B], ids: i64[T]", statements, "gather-results");
    std::string length;
    ir::forEachNode(ir.body(), [&](const ir::Node& node) {
      if (node.op == Op::Lgamma && node.result()->rank() > 0) length = node.result()->shape()[0].str();
    });
    return length;
  };
  EXPECT_EQ(lengthOfLgamma("y = lgamma(exp(v)[ids] + 1)"), "B");
  EXPECT_EQ(lengthOfLgamma("y = lgamma(v[ids])"), "T");
}

TEST(UnrollDirections, TakesFewDirectionsWithoutLargeProducts) {
  const auto loopsIn = [](const char* arguments, const char* statements) {
    const Shaped ir(arguments, statements, "unroll-directions");
    return std::ranges::count(ir.body().nodes, Op::Loop, &ir::Node::op);
  };
  const char* curve = "y = hessian(sum(exp(p[0] * x + p[1])), p)";
  EXPECT_EQ(loopsIn("x: f64[T], p: f64[8]", curve), 0);
  EXPECT_EQ(loopsIn("x: f64[T], p: f64[9]", curve), 1);
  EXPECT_EQ(loopsIn("x: f64[T, 8], p: f64[8]", "y = hessian(sum(exp(x @ p)), p)"), 1);
}

TEST(ReduceRows, LeavesAProductAsLargeAsTheRowsAfterTheLoop) {
  const auto productsInLoop = [](const char* arguments) {
    const Shaped ir(arguments, "h = xs[0]; for x in xs { h = sin(h + x); collect hs = h }; y = w @ hs",
                    "reduce-rows");
    return 1 - std::ranges::count(ir.body().nodes, Op::Matmul, &ir::Node::op);
  };
  EXPECT_EQ(productsInLoop("xs: f64[T, 64], w: f64[2, T]"), 1);
  EXPECT_EQ(productsInLoop("xs: f64[T, 64], w: f64[T, T]"), 0);
}

TEST(Jacobian, LeavesWhatFollowsALoopOutOfItsDirections) {
  const Shaped ir("x: f64[T], p: f64[9]", "h = p; for v in x { h = h * v + p }; y = jacobian(exp(h), p)",
                  "hoist");
  EXPECT_EQ(std::ranges::count(ir.body().nodes, Op::Exp, &ir::Node::op), 1);
}

TEST(MergeGradients, ReversesALoopOnceForAllVariables) {
  const Shaped ir("x: f64[T], a: f64, b: f64",
                  "h = a; for v in x { h = sin(h * v + b) }; y = grad(h, a) * grad(h, b)", "simplify");
  EXPECT_EQ(ir.loops().size(), 2);
}

TEST(LowerPowers, LeavesOnePowerInAHessianAndTheUsersOwnAlone) {
  const auto powersIn = [](const char* statements) {
    const Shaped ir("x: f64[T], p: f64", statements, "lower-powers");
    return std::ranges::count(ir.body().nodes, Op::Pow, &ir::Node::op);
  };
  EXPECT_EQ(powersIn("c = sum(x ** p); g = grad(c, x); y = c + g + grad(sum(g), x)"), 1);
  EXPECT_EQ(powersIn("c = sum(x ** 1.7); y = c + grad(c, x)"), 1);
  EXPECT_EQ(powersIn("y = x ** p + x ** (p - 1)"), 2);
}

TEST(SkipMasked, NarrowsBothProductsOfCausalAttention) {
  const Shaped ir("q: f32[T, 64]", "y = softmax(where(arange(T)[:, None] >= arange(T), q @ q.T, -inf)) @ q",
                  "skip-masked");
  int products = 0;
  ir::forEachNode(ir.body(), [&](const ir::Node& node) {
    if (node.op != Op::Matmul) return;
    ++products;
    EXPECT_EQ(std::ranges::count(node.operand(1)->shape(), ir::Size::symbol("T")), 0);
  });
  EXPECT_EQ(products, 2);
}

}  // namespace
}  // namespace kiln::testing
