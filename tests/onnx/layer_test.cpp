#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"
#include "tests/support/file_contents.h"
#include "tests/support/scratch_folder.h"

namespace kiln::onnx {
namespace {

using testing::HasSubstr;

class ImportedLayer : public testing::Test {
 protected:
  ImportedLayer() {
    writeContents(folder_ / "scale.onnx",
                  serialize(17, "g (float[N,2] x) => (float y) <float[2] w = {2, 3}> { y = Mul(x, w) }",
                            {.renamed = {{"x", "input.1"}, {"w", "fc.weight"}}}));
  }

  ModelSource program(const std::string& text) {
    return {folder_ / "m.kiln", "import \"scale.onnx\" as Scale\ndim B\n" + text};
  }

  ScratchFolder folder_;
};

TEST_F(ImportedLayer, IsDifferentiated) {
  const ModelSource model = program(R"(scale = Scale()
export fn f(x: f32[B, 2]) -> (dx, dw) {
  y = sum(scale(input_1=x))
  return grad(y, x), grad(y, scale.fc_weight)
})");
  EXPECT_TRUE(
      areClose(runCompiled(model, {}, {counting({2, 2})}), {floats({2, 2}, {2, 3}), floats({2}, {2, 4})}));
}

TEST_F(ImportedLayer, EachInstanceIsTrainedApart) {
  const ModelSource model = program(R"(tuned = Scale()
frozen = Scale()
export fn f(x: f32[B, 2]) -> (a, b) {
  minimize sum(tuned(frozen(x))) over tuned with sgd(lr=0.5)
  return params(tuned)[0], params(frozen)[0]
})");
  EXPECT_TRUE(
      areClose(runCompiled(model, {}, {floats({1, 2}, {1})}), {floats({2}, {1, 1.5}), floats({2}, {2, 3})}));
  EXPECT_STREQ(CompiledModel(model).descriptor().states[0].name, "tuned.fc.weight");
}

TEST_F(ImportedLayer, IsCheckpointedInALoop) {
  const ModelSource model = program(R"(scale = Scale()
export fn f(x: f32[B, 2]) -> (dw) {
  for i in range(5) checkpoint(slots=2) { x = scale(x) }
  return grad(sum(x), scale.fc_weight)
})");
  EXPECT_TRUE(areClose(runCompiled(model, {}, {floats({1, 2}, {1})}), {floats({2}, {5 * 16, 5 * 81})}));
}

// y[t] = x[t] + y[t + 1] / 2, from the last step of each sequence back to its first.
TEST_F(ImportedLayer, IsDifferentiatedThroughAReversedRecurrence) {
  writeContents(folder_ / "scale.onnx", serialize(17, R"(g (float[T,2,1] x) => (float y)
    <float[1,1,1] w = {1}, float[1,1,1] r = {0.5}, float[1,2] b = {0, 0}, int32[2] lengths = {3, 2}> {
    y = RNN<hidden_size = 1, direction = "reverse", activations = ["Relu"]>(x, w, r, b, lengths) })"));
  const ModelSource model = program(R"(rnn = Scale()
export fn f(x: f32[B, 2, 1]) -> (y, dx) {
  y = rnn(x)[:, 0, :, 0]
  return y, grad(sum(y[0]) + 10 * sum(y[-1]), x)[..., 0]
})");
  EXPECT_TRUE(areClose(runCompiled(model, {}, {floats({3, 2, 1}, {1, 1, 2, 2, 4, 4})}),
                       {floats({3, 2}, {3, 2, 4, 2, 4, 0}), floats({3, 2}, {1, 1, 0.5, 0.5, 10.25, 0})}));
}

TEST_F(ImportedLayer, TrainingLeavesBatchStatisticsAlone) {
  writeContents(
      folder_ / "scale.onnx",
      serialize(
          17,
          R"(g (float[N,1] x) => (float y) <float[1] s = {1}, float[1] b = {0}, float[1] m = {1}, float[1] v = {4}> {
    y = BatchNormalization(x, s, b, m, v) })"));
  const ModelSource model = program(R"(norm = Scale()
export fn f(x: f32[B, 1]) -> (all) {
  minimize sum(norm(x)) with sgd(lr=1)
  return concatenate(params(norm))
})");
  EXPECT_TRUE(areClose(runInterpreted(model, {}, {floats({1, 1}, {7})}), {floats({4}, {-2, -1, 1, 4})}));
}

TEST_F(ImportedLayer, MistakesAreLocated) {
  const auto refusalOfCall = [&](const std::string& type, const std::string& call) {
    return refusalOf(program("scale = Scale()\nexport fn f(x: " + type + ") -> (y) { return " + call + " }"));
  };
  EXPECT_THAT(refusalOfCall("f32[B, 3]", "scale(x)"), HasSubstr("f32[B, 2]"));
  EXPECT_THAT(refusalOfCall("f64[B, 2]", "scale(x)"), HasSubstr("the argument `input_1`"));
  EXPECT_THAT(refusalOfCall("f32[B]", "scale(x)"), HasSubstr("rank 2"));
  EXPECT_THAT(refusalOfCall("f32[B, 2]", "scale()"), HasSubstr("lacks the argument `input_1`"));
  EXPECT_THAT(refusalOf(program("import \"scale.onnx\"")), HasSubstr("as Name"));
  EXPECT_THAT(refusalOf(program("import \"absent.onnx\" as Other")),
              HasSubstr("m.kiln:3:8: error: cannot find"));

  writeContents(folder_ / "scale.onnx", serialize(17, "g (float[N] x) => (float y) { y = NonZero(x) }"));
  EXPECT_THAT(refusalOfCall("f32[B]", "scale(x)"),
              testing::AllOf(HasSubstr("y: NonZero(x)"), HasSubstr("m.kiln:4:")));
}

}  // namespace
}  // namespace kiln::onnx
