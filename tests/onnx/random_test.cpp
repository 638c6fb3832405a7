#include <cmath>
#include <set>

#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"
#include "tests/tools/command_fixture.h"

namespace kiln::onnx {
namespace {

double meanOfPower(const ir::Literal& x, int power) {
  double sum = 0;
  for (int64_t i = 0; i < x.size(); ++i) sum += std::pow(x.floatAt(i), power);
  return sum / static_cast<double>(x.size());
}

TEST(RandomOperators, HaveTheirDistributions) {
  const Literals draws = runInterpreted(
      modelOf(17, R"(g (float[N] p, float[1,2] logits) => (float a, double b, float c, int32 d) {
    a = RandomNormal<shape = [4000], mean = 3.0, scale = 2.0>()
    b = RandomUniformLike<dtype = 11, low = 1.0, high = 3.0, seed = 5.0>(p)
    c = Bernoulli(p)
    d = Multinomial<sample_size = 4000>(logits) })"),
      {}, {floats({4000}, {0.2}), floats({1, 2}, {0, std::log(3)})});
  EXPECT_NEAR(meanOfPower(draws[0], 1), 3, 0.15);
  EXPECT_NEAR(meanOfPower(draws[0], 2), 13, 1);
  EXPECT_NEAR(meanOfPower(draws[1], 1), 2, 0.05);
  EXPECT_NEAR(meanOfPower(draws[1], 2), 13.0 / 3, 0.2);
  EXPECT_NEAR(meanOfPower(draws[2], 1), 0.2, 0.03);
  EXPECT_NEAR(meanOfPower(draws[3], 1), 0.75, 0.03);
}

TEST(RandomOperators, DropoutScalesWhatItsMaskKeepsWhileTraining) {
  const ModelSource model =
      modelOf(17, "g (float[N] x, float r, bool t) => (float y, bool mask) { y, mask = Dropout(x, r, t) }");
  const auto run = [&](double ratio, double trains) {
    return runInterpreted(
        model, {}, {floats({2000}, {1}), floats({}, {ratio}), tensorOf(ir::DType::Bool, {}, {trains})});
  };
  const Literals trained = run(0.75, 1);
  EXPECT_NEAR(meanOfPower(trained[1], 1), 0.25, 0.04);
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(trained[0].floatAt(i), 4 * trained[1].floatAt(i));
  EXPECT_TRUE(areClose({run(0.75, 0)[0]}, {floats({2000}, {1})}));
  EXPECT_THROW(run(1, 1), std::runtime_error);
}

TEST(RandomOperators, DifferBetweenNodesAndSteps) {
  const Literals draws = runInterpreted(modelOf(17, R"(g (float[T] xs) => (float y) {
    a, b = Scan(xs) <num_scan_inputs = 1, body = s (float x) => (float u, float v) { u = RandomUniformLike(x) v = RandomUniformLike(x) }>
    y = Concat<axis = 0>(a, b) })"),
                                        {}, {counting({5})});
  std::set<double> distinct;
  for (int i = 0; i < 10; ++i) distinct.insert(draws[0].floatAt(i));
  EXPECT_EQ(distinct.size(), 10);
}

using RandomCommand = CommandFixture;

TEST_F(RandomCommand, TheStreamIsPlacedOnAGpu) {
  write("m.onnx", serialize(17, "g (float[2] x) => (float y) { y = RandomUniformLike(x) }"));
  EXPECT_EQ(succeed("kiln memory m.onnx --target cuda --json").number("/output_bytes"), 8);
}

TEST_F(RandomCommand, EachCallMovesTheStreamOn) {
  write("m.onnx", serialize(17, "g (float[2] x) => (float y) { y = RandomUniformLike(x) }"));
  write("m.kiln",
        "import \"m.onnx\" as Noise\nnoise = Noise()\nexport fn f(x: f32[2]) -> (y) { return noise(x) }");
  for (const std::string model : {"m.onnx", "m.kiln"}) {
    const std::string call = "kiln run " + model + " 'x=[0, 0]' ",
                      first = succeed(call + "--save-weights w.safetensors").out;
    EXPECT_EQ(succeed(call).out, first);
    EXPECT_NE(succeed(call + "--weights w.safetensors").out, first);
  }
}

}  // namespace
}  // namespace kiln::onnx
