// What the language can reach is covered by the programs in tests/programs. This covers the rest.

#include "compiler/interpreter/interpreter.h"

#include <gmock/gmock.h>

#include <cmath>

#include "compiler/ir/control_flow.h"
#include "compiler/support/diagnostic.h"

namespace kiln::interpreter {
namespace {

using namespace ir;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;

using Numbers = std::vector<double>;

class InterpreterTest : public testing::Test {
 protected:
  Value* tensor(DType dtype, std::vector<int64_t> shape, const Numbers& numbers) {
    Literal literal(dtype, std::move(shape));
    for (size_t i = 0; i < numbers.size(); ++i) literal.setFloat(i, numbers[i]);
    return build.constant(literal);
  }
  Value* list(DType dtype, const Numbers& numbers) { return tensor(dtype, {std::ssize(numbers)}, numbers); }

  Numbers valueOf(Value* value, const Symbols& symbols = {}) {
    function.body->results = {value};
    const Literal result = run(function, {}, symbols).results.at(0);
    Numbers numbers;
    for (int64_t i = 0; i < result.size(); ++i) numbers.push_back(result.floatAt(i));
    return numbers;
  }

  Function function;
  Builder build{function.graph, function.body};
};

TEST_F(InterpreterTest, IntegerArithmeticIsTotal) {
  Value* a = list(DType::I32, {7, -7, 7, -2147483648.0});
  Value* b = list(DType::I32, {-2, 2, 0, -1});
  EXPECT_THAT(valueOf(build.add(Op::FloorDiv, {a, b})), ElementsAre(-4, -4, 0, -2147483648.0));
  EXPECT_THAT(valueOf(build.add(Op::Mod, {a, b})), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(valueOf(build.add(Op::Add, {a, b})), ElementsAre(5, -5, 7, 2147483647));
}

TEST_F(InterpreterTest, FloatDivisionRoundsAsPythonDoes) {
  Value* a = list(DType::F64, {1, -1, 7.5});
  Value* b = list(DType::F64, {0.1, 3, -2});
  EXPECT_THAT(valueOf(build.add(Op::FloorDiv, {a, b})), ElementsAre(9, -1, -4));
  EXPECT_THAT(valueOf(build.add(Op::Mod, {a, b})), Pointwise(DoubleNear(1e-15), Numbers{0.1, 2, -0.5}));
}

TEST_F(InterpreterTest, BadIndicesReadZeroAndWriteNothing) {
  Value* x = list(DType::F64, {1, 2, 3});
  Value* indices = list(DType::I64, {2, -1, 3, 2});
  Value* parts = list(DType::F64, {10, 20, 30, 40});
  EXPECT_THAT(valueOf(build.add(Op::Gather, {x, indices})), ElementsAre(3, 0, 0, 3));
  EXPECT_THAT(valueOf(build.add(Op::Scatter, {x, parts, indices}, Write::Set)), ElementsAre(1, 2, 40));
  EXPECT_THAT(valueOf(build.add(Op::Scatter, {x, parts, indices}, Write::Add)), ElementsAre(1, 2, 53));
}

TEST_F(InterpreterTest, LongSumsKeepTheirDigits) {
  EXPECT_THAT(valueOf(build.sum(build.filled({DType::F32, {100000}}, 0.1), {0})), ElementsAre(10000));
}

TEST_F(InterpreterTest, ArgsortIsStableWithNanLast) {
  EXPECT_THAT(valueOf(build.add(Op::Argsort, {list(DType::F64, {NAN, 2, 1, 2, NAN})})),
              ElementsAre(2, 1, 3, 0, 4));
}

TEST_F(InterpreterTest, LuPivots) {
  const Node* lu = build.addNode(Op::Lu, {tensor(DType::F64, {2, 2}, {1, 2, 4, 4})});
  EXPECT_THAT(valueOf(lu->result(0)), ElementsAre(4, 4, 0.25, 1));
  EXPECT_THAT(valueOf(lu->result(1)), ElementsAre(1, 0));
  EXPECT_THAT(valueOf(lu->result(2)), ElementsAre(-1));
}

TEST_F(InterpreterTest, ConvolutionAndItsGradients) {
  const Convolution form{{4}, {2}, {2}, {1}, {1}};
  Value* x = tensor(DType::F64, {1, 1, 4}, {1, 2, 3, 4});
  Value* filter = tensor(DType::F64, {1, 1, 2}, {10, 1});
  Value* dy = tensor(DType::F64, {1, 1, 3}, {1, 2, 3});
  EXPECT_THAT(valueOf(build.add(Op::Conv, {x, filter}, form)), ElementsAre(1, 23, 40));
  EXPECT_THAT(valueOf(build.add(Op::ConvInputGradient, {dy, filter}, form)), ElementsAre(1, 20, 2, 30));
  EXPECT_THAT(valueOf(build.add(Op::ConvFilterGradient, {x, dy}, form)), ElementsAre(16, 7));
  EXPECT_THAT(valueOf(build.add(Op::WindowArgmax, {x}, form)), ElementsAre(0, 2, 3));
}

TEST_F(InterpreterTest, AReverseLoopThatBreaksLeavesZeros) {
  LoopBuilder loop(build, 5, build.sizeValue(4));
  loop.loop().reverse = true;
  loop.loop().proceed = loop.body().add(Op::Less, {build.sizeValue(2), loop.loop().index});
  loop.addOutput(loop.addSequence(list(DType::F64, {1, 2, 3, 4, 5})));
  const Loop done = loop.finish();
  EXPECT_THAT(valueOf(done.outputs[0].whole), ElementsAre(0, 0, 3, 4, 0));
  EXPECT_THAT(valueOf(done.stepsRun), ElementsAre(2));
}

TEST_F(InterpreterTest, TilesJoinStackAndCarry) {
  TileBuilder tiles(build, 5, Size::symbol("K"));
  tiles.tile().form.reverse = true;
  Builder& body = tiles.body();
  Value* digits = tiles.addCarry(build.sizeValue(0));
  Value* length = body.sizeValue(tiles.tile().length());
  tiles.tile().carries[0].next = body.add(Op::Add, {body.add(Op::Mul, {digits, body.sizeValue(10)}), length});
  tiles.addOutput(body.iota({tiles.tile().length()}, 0), 0);
  tiles.addOutput(body.sizeValue(tiles.tile().start()), std::nullopt);
  const Tile done = tiles.finish();
  EXPECT_THAT(valueOf(done.carries[0].final, {{"K", 2}}), ElementsAre(122));
  EXPECT_THAT(valueOf(done.outputs[0].whole, {{"K", 2}}), ElementsAre(0, 1, 0, 1, 0));
  EXPECT_THAT(valueOf(done.outputs[1].whole, {{"K", 2}}), ElementsAre(0, 2, 4));
}

TEST_F(InterpreterTest, RequirementsFailBeforeChecks) {
  const Size n = Size::symbol("N");
  build.addNode(Op::Check, {build.scalar(DType::Bool, 0), build.sizeValue(n)}, Message{{"bad ", "!"}});
  build.addNode(Op::Require, {}, Requirement{n - 3, {{"short: ", ""}}, {n}});
  EXPECT_EQ(run(function, {}, {{"N", 2}}).failure->message, "short: 2");
  EXPECT_EQ(run(function, {}, {{"N", 3}}).failure->message, "bad 3!");
  EXPECT_THROW(run(function, {}), InternalError);
}

}  // namespace
}  // namespace kiln::interpreter
