// Ties, extreme values, rare attributes, and dims that happen to be 0 or 1.

#include <onnx/onnx_pb.h>

#include "compiler/onnx/fields.h"
#include "tests/onnx/runner.h"

namespace kiln::onnx {
namespace {

TEST(EdgeValues, ResizeFindsExactTies) {
  const auto resized = [](int64_t from, int64_t to, const std::string& rounding) {
    const std::string graph =
        fmt::format(R"(g (float[{}] x) => (float y) <int64[1] to = {{{}}}, float[0] none = {{}}> {{
      y = Resize<mode = "nearest", nearest_mode = "{}">(x, none, none, to) }})",
                    from, to, rounding);
    return runCompiled(modelOf(17, graph), {}, {counting({from})}).front();
  };
  EXPECT_EQ(resized(14, 19, "round_prefer_floor").floatAt(9), 6);  // It lies at 6.5.
  EXPECT_EQ(resized(20, 6, "round_prefer_ceil").floatAt(1), 5);    // And this at 4.5.
}

TEST(EdgeValues, EqualProductsCancel) {
  expectResults(modelOf(17,
                        "g (float[3] a, float[3] b) => (float y) { p = Mul(a, a) q = Mul(b, b) d = Sub(p, q) "
                        "y = Sqrt(d) }"),
                {floats({3}, {0.1, 0.7, 5}), floats({3}, {0.1, 0.7, 4})}, {floats({3}, {0, 0, 3})});
}

TEST(EdgeValues, AConstantRowNormalisesToZero) {
  expectResults(modelOf(17, "g (float[1,768] x, float[768] s) => (float y) { y = LayerNormalization(x, s) }"),
                {floats({1, 768}, {95061.7}), floats({768}, {1})}, {floats({1, 768}, {0})});
}

TEST(EdgeValues, ArithmeticKeepsSignsAndSmallDifferences) {
  expectResults(
      modelOf(
          17,
          R"(g (int64[3] a, int64[3] b, float[2] x, int64[2] n, float[1] c) => (int64 r, float p, float h) {
    r = Mod<fmod = 1>(a, b) p = Pow(x, n) h = Acosh(c) })"),
      {integers({3}, {-0x1p63, -7, 7}), integers({3}, {3, 3, -3}), floats({2}, {-1}),
       integers({2}, {0x1p24 + 1, 0x1p24 + 2}), floats({1}, {1 + 0x1p-23})},
      {integers({3}, {-2, -1, 1}), floats({2}, {-1, 1}), floats({1}, {0x1p-11})});
}

TEST(RareAttributes, ResizeScalesADimByAThird) {
  const ModelSource model =
      modelOf(17, R"(g (float[N] x) => (float y) <float[1] scale = {0.33333334}, float[0] none = {}> {
    y = Resize<mode = "linear">(x, none, scale) })");
  expectResults(model, {counting({9})}, {floats({3}, {1, 4, 7})});
  expectResults(model, {counting({8})}, {floats({2}, {1, 4})});
}

TEST(RareAttributes, PadGrowsOneEndAndCropsTheOther) {
  expectResults(
      modelOf(17,
              R"(g (float[4] x) => (float y) <int64[2] pads = {2, -1}> { y = Pad<mode = "edge">(x, pads) })"),
      {counting({4})}, {floats({5}, {0, 0, 0, 1, 2})});
}

TEST(RareAttributes, TreesTakeTheLargestLeaf) {
  expectResults(
      modelOf(17, R"(g (float[N,1] x) => (float y) { y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1,
    aggregate_function = "MAX", nodes_treeids = [0, 0, 0, 1], nodes_nodeids = [0, 1, 2, 0], nodes_featureids = [0, 0, 0, 0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF", "LEAF"], nodes_values = [0.5, 0.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0, 0],
    nodes_falsenodeids = [2, 0, 0, 0], target_treeids = [0, 0, 1], target_nodeids = [1, 2, 0], target_ids = [0, 0, 0],
    target_weights = [-3.0, 4.0, -2.0]>(x) })"),
      {counting({2, 1})}, {floats({2, 1}, {-2, 4})});
}

TEST(RareAttributes, ScatterMultipliesAndTakesMaxima) {
  expectResults(modelOf(18, R"(g (float[2] x, int64[3] i, float[3] u) => (float p, float m) {
    p = ScatterElements<reduction = "mul">(x, i, u) m = ScatterElements<reduction = "max">(x, i, u) })"),
                {floats({2}, {2, 5}), integers({3}, {0, 1, 0}), floats({3}, {3, 2, 4})},
                {floats({2}, {24, 10}), floats({2}, {4, 5})});
}

TEST(RareAttributes, ASlicesStepMayBeHuge) {
  expectResults(
      modelOf(
          17,
          R"(g (float[N] x) => (float y) <int64[1] start = {2}, int64[1] far = {9223372036854775807}, int64[1] axis = {0}> {
    y = Slice(x, start, far, axis, far) })"),
      {counting({5})}, {floats({1}, {2})});
}

TEST(SmallDims, OneBroadcastsAndExpands) {
  const ModelSource sum = modelOf(17, "g (float[N] a, float[M] b) => (float y) { y = Add(a, b) }");
  expectResults(sum, {counting({3}), counting({3})}, {floats({3}, {0, 2, 4})});
  expectResults(sum, {floats({1}, {5}), counting({3})}, {floats({3}, {5, 6, 7})});
  expectResults(sum, {counting({0}), floats({1}, {5})}, {counting({0})});
  EXPECT_THROW(runCompiled(sum, {}, {counting({2}), counting({3})}), std::runtime_error);
  expectResults(modelOf(17, "g (float[N] x) => (float y) <int64[1] shape = {3}> { y = Expand(x, shape) }"),
                {floats({1}, {5})}, {floats({3}, {5})});
}

TEST(SmallDims, AllButTheFirstOfNothingIsNothing) {
  const ModelSource model = modelOf(
      17,
      R"(g (float[N] past, float[1] x) => (float y) <int64[1] start = {1}, int64[1] far = {9223372036854775807}> {
    kept = Slice(past, start, far) y = Concat<axis = 0>(kept, x) })");
  expectResults(model, {counting({3}), floats({1}, {9})}, {floats({3}, {1, 2, 9})});
  expectResults(model, {counting({0}), floats({1}, {9})}, {floats({1}, {9})});
}

TEST(SmallDims, ASqueezeThatWouldChangeItsRankFails) {
  const ModelSource model = modelOf(17, "g (float[N,2,1] x) => (float y) { y = Squeeze(x) }");
  expectResults(model, {counting({2, 2, 1})}, {counting({2, 2})});
  EXPECT_THAT([&] { runCompiled(model, {}, {counting({1, 2, 1})}); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("--dim")));
}

TEST(Fields, AreReadWhetherOrNotTheSchemaKnowsThem) {
  ::onnx::NodeProto node;
  node.set_name("known");
  node.add_input("a");
  node.add_attribute()->set_name("slope");
  node.mutable_unknown_fields()->AddLengthDelimited(99, "unknown");
  EXPECT_THAT(bytesOfField(node, ::onnx::NodeProto::kNameFieldNumber), testing::ElementsAre("known"));
  EXPECT_THAT(bytesOfField(node, ::onnx::NodeProto::kInputFieldNumber), testing::ElementsAre("a"));
  EXPECT_THAT(bytesOfField(node, ::onnx::NodeProto::kAttributeFieldNumber),
              testing::ElementsAre(node.attribute(0).SerializeAsString()));
  EXPECT_THAT(bytesOfField(node, 99), testing::ElementsAre("unknown"));
  EXPECT_THAT(bytesOfField(node, ::onnx::NodeProto::kDomainFieldNumber), testing::IsEmpty());
}

// The fields are written by number, so the file is the same whether or not this libonnx knows them.
TEST(Fields, GiveFunctionsTheirDefaultsAndOverloads) {
  ModelSource source = modelOf(16, R"(g (float[2] x) => (float y, float z) { y = local.F(x) z = local.F(x) }
    <domain: "local", opset_import: ["": 16]> F(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }
    <domain: "local", opset_import: ["": 16]> F(a) => (b) { b = Neg(a) })");
  ::onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(source.text.value_or("")));
  ::onnx::AttributeProto slope;
  slope.set_name("slope");
  slope.set_type(::onnx::AttributeProto::FLOAT);
  slope.set_f(0.5);
  model.mutable_functions(0)->mutable_unknown_fields()->AddLengthDelimited(11, slope.SerializeAsString());
  model.mutable_functions(1)->mutable_unknown_fields()->AddLengthDelimited(13, "negated");
  model.mutable_graph()->mutable_node(1)->mutable_unknown_fields()->AddLengthDelimited(8, "negated");
  source.text = model.SerializeAsString();
  EXPECT_TRUE(areClose(runInterpreted(source, {}, {floats({2}, {-2, 2})}),
                       {floats({2}, {-1, 2}), floats({2}, {2, -2})}));
}

}  // namespace
}  // namespace kiln::onnx
