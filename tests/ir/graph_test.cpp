#include <gtest/gtest.h>

#include "compiler/ir/clone.h"
#include "compiler/ir/control_flow.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/verifier.h"
#include "compiler/ir/walk.h"
#include "compiler/support/diagnostic.h"

namespace kiln::ir {
namespace {

class RunningSum : public testing::Test {
 protected:
  RunningSum() {
    function.name = "f";
    function.dims = {{"T"}};
    function.arguments.resize(1);
    function.results.resize(1);
    xs = build.addParameter({DType::F32, {Size::symbol("T")}}, "xs");
    LoopBuilder steps(build, Size::symbol("T"));
    Value* total = steps.addCarry(build.scalar(DType::F32, 0));
    steps.loop().carries[0].next = steps.body().add(Op::Add, {total, steps.addSequence(xs)});
    loop = steps.finish();
    function.body->results = {loop.carries[0].final};
  }

  Function function;
  Builder build{function.graph, function.body};
  Value* xs = nullptr;
  Loop loop;
};

TEST_F(RunningSum, VerifiesAndPrints) {
  verify(function);
  EXPECT_TRUE(loop.runsToCapacity());
  EXPECT_NE(toString(function).find("in %xs.0"), std::string::npos);
}

TEST_F(RunningSum, AValueMayNotLeaveItsRegion) {
  function.body->results = {loop.carries[0].next};
  EXPECT_THROW(verify(function), InternalError);
}

TEST_F(RunningSum, OperandsMustAgree) {
  EXPECT_THROW(build.add(Op::Add, {xs, loop.carries[0].final}), InternalError);
}

TEST_F(RunningSum, GainsAnOutputAndKeepsItsResults) {
  loop.outputs.push_back({loop.carries[0].current});
  loop.storeIn(*loop.stepsRun->producer, function.graph);
  verify(function);
  EXPECT_EQ(loop.outputs[0].whole->type, xs->type);
}

TEST_F(RunningSum, ACopiedTileHasSymbolsOfItsOwn) {
  TileBuilder tiles(build, Size::symbol("T"), 4);
  tiles.addOutput(tiles.body().slice(xs, 0, tiles.tile().start(), tiles.tile().length()), 0);
  const Tile original = tiles.finish();
  const Tile copy = Tile::of(*Cloner().clone(build, *original.outputs[0].whole->producer));
  verify(function);
  EXPECT_NE(copy.length(), original.length());
  EXPECT_EQ(copy.outputs[0].part->shape(), Shape{copy.length()});
}

TEST_F(RunningSum, ARewriteReachesIntoLoops) {
  rewriteNodes(function.graph, *function.body, [](Builder& builder, Node& node) -> std::optional<Values> {
    if (node.op != Op::Add) return std::nullopt;
    return Values{builder.add(Op::Mul, node.operands)};
  });
  verify(function);
  EXPECT_TRUE(loop.body->results.back()->producerIf(Op::Mul));
}

TEST_F(RunningSum, OnlyAWindowThatMightNotFitNeedsItsRequirements) {
  const Size length = Size::symbol("T");
  EXPECT_TRUE(reliesOnRequirements(*build.slice(xs, 0, 1, length - 1)->producer));
  EXPECT_FALSE(reliesOnRequirements(*build.slice(xs, 0, 0, floorDiv(length, 2))->producer));
}

}  // namespace
}  // namespace kiln::ir
