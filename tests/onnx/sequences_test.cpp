// Sequences, optionals, and the later operators of classical models.

#include <cmath>

#include "tests/onnx/runner.h"

namespace kiln::onnx {
namespace {

using testing::HasSubstr;

TEST(Sequences, AreSplitChangedAndJoined) {
  expectResults(
      modelOf(
          17,
          R"(g (float[N,5] x) => (float y, int64 count, float last) <int64 two = {2}, int64 first = {0}, int64 end = {-1}> {
    parts = SplitToSequence<axis = 1>(x, two)
    last = SequenceAt(parts, end)
    fewer = SequenceErase(parts, first)
    more = SequenceInsert(fewer, last, first)
    negated = SequenceMap<body = b (float item) => (float out) { out = Neg(item) }>(more)
    count = SequenceLength(negated)
    y = ConcatFromSequence<axis = 1>(negated) })"),
      {counting({1, 5})}, {floats({1, 4}, {-4, -2, -3, -4}), integers({}, {3}), floats({1, 1}, {4})});
}

TEST(Sequences, GrowInALoopThatCanBeUnrolled) {
  const auto model = [](const std::string& ports) {
    return modelOf(17, "g " + ports + R"( {
    none = SequenceEmpty()
    all = Loop(steps, go, none) <body = b (int64 i, bool c, float items) => (bool d, float longer) {
      d = Identity(c)
      item = Gather(x, i)
      longer = SequenceInsert(items, item) }>
    y = ConcatFromSequence<axis = 0, new_axis = 1>(all) })");
  };
  EXPECT_TRUE(areClose(runInterpreted(model("(float[N] x) => (float y) <int64 steps = {2}, bool go = {1}>"),
                                      {}, {counting({3})}),
                       {counting({2})}));
  EXPECT_THAT(refusalOf(model("(float[N] x, int64 steps, bool go) => (float y)")),
              HasSubstr("but one is a sequence"));
}

TEST(Sequences, AreRefusedWhereTheyCannotBeKnown) {
  const std::string start =
      "g (float[2] x, int64 i) => (float y) <int64 far = {1}> { s = SequenceConstruct(x) ";
  EXPECT_THAT(refusalOf(modelOf(17, start + "y = SequenceAt(s, i) }")),
              HasSubstr("`i` must be known while compiling"));
  EXPECT_THAT(refusalOf(modelOf(17, start + "y = SequenceAt(s, far) }")),
              HasSubstr("position 1 is out of range"));
  EXPECT_THAT(refusalOf(modelOf(17, start + "y = Neg(s) }")),
              HasSubstr("`s` must be a tensor, but is a sequence"));
  EXPECT_THAT(refusalOf(modelOf(17, start + "y = Identity(s) }")),
              HasSubstr("the outputs of a model must be tensors"));
}

TEST(Optionals, ChooseABranchWhileCompiling) {
  const auto run = [](const std::string& element) {
    return runInterpreted(modelOf(18, "g (float[2] x) => (float y) { maybe = Optional(" + element + R"()
    has = OptionalHasElement(maybe)
    y = If(has) <then_branch = a () => (float t) { t = OptionalGetElement(maybe) }, else_branch = b () => (float e) { e = Neg(x) }> })"),
                          {}, {counting({2})});
  };
  EXPECT_TRUE(areClose(run("x"), {floats({2}, {0, 1})}));
  EXPECT_TRUE(areClose(run(""), {floats({2}, {0, -1})}));
}

// The chances of the pairs, 2 / 3, 4 / 5 and 2 / 3, are those of classes in the ratio 4 : 2 : 1.
TEST(ClassicalModels, AnSvmCouplesTheProbabilitiesOfPairs) {
  const Literals results = runInterpreted(modelOf(17, R"(g (float[N,1] x) => (int64 label, float p) {
    label, p = ai.onnx.ml.SVMClassifier<classlabels_ints = [7, 8, 9], vectors_per_class = [1, 1, 1], support_vectors = [0.0, 0.0, 0.0],
      coefficients = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0], rho = [0.693147, 1.386294, 0.693147], prob_a = [-1.0, -1.0, -1.0], prob_b = [0.0, 0.0, 0.0]>(x) })"),
                                          {}, {counting({1, 1})});
  EXPECT_EQ(results[0].integerAt(0), 7);
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(results[1].floatAt(i), (4 >> i) / 7.0, 0.005);
}

TEST(ClassicalModels, ScoresHaveEachTransform) {
  const auto run = [](const std::string& transform, const std::vector<double>& scores) {
    return runInterpreted(
        modelOf(17,
                "g (float[N,3] x) => (float y) { y = ai.onnx.ml.LinearRegressor<targets = 3, post_transform "
                "= \"" +
                    transform + "\", coefficients = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0]>(x) }"),
        {}, {floats({1, 3}, scores)});
  };
  EXPECT_TRUE(areClose(run("SOFTMAX_ZERO", {0, 1, 1 + std::log(3)}), {floats({1, 3}, {0, 0.25, 0.75})}));
  EXPECT_TRUE(areClose(run("PROBIT", {0.5, 0.841345, 0.158655}), {floats({1, 3}, {0, 1, -1})}));
}

TEST(ClassicalModels, AnNGramsWeightFollowsItToItsColumn) {
  EXPECT_TRUE(areClose(runInterpreted(modelOf(17, R"(g (int64[L] x) => (float y) {
    y = TfIdfVectorizer<mode = "TFIDF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 1, pool_int64s = [5, 5, 6],
      ngram_counts = [0, 1], ngram_indexes = [1, 0], weights = [10.0, 100.0]>(x) })"),
                                      {}, {integers({4}, {5, 5, 6, 5})}),
                       {floats({2}, {200, 30})}));
}

}  // namespace
}  // namespace kiln::onnx
