// What ONNX's node tests leave out: dims, later opsets, control flow, classical models and refusals.

#include <cmath>

#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"

namespace kiln::onnx {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::string signatureOf(const ModelSource& model) { return check(model).signatures.front(); }

TEST(Opsets, SoftmaxMeansWhatItsOpsetSays) {
  const auto expectAll = [](int opset, const std::string& attribute, double value) {
    expectResults(modelOf(opset, "g (float[1,2,3] x) => (float y) { y = Softmax" + attribute + "(x) }"),
                  {floats({1, 2, 3}, {0})}, {floats({1, 2, 3}, {value})});
  };
  expectAll(11, "", 1.0 / 6);
  expectAll(11, "<axis = 1>", 1.0 / 6);
  expectAll(13, "", 1.0 / 3);
  expectAll(13, "<axis = 1>", 1.0 / 2);
}

TEST(Opsets, ListsMoveFromAttributesToInputs) {
  const Literals wanted{floats({2}, {1, 4}), floats({2, 2}, {1, 2, 4, 5})};
  expectResults(modelOf(9, R"(g (float[2,3] x) => (float m, float s) {
    m = ReduceMean<axes = [1], keepdims = 0>(x)
    s = Slice<starts = [1], ends = [9], axes = [1]>(x) })"),
                {counting({2, 3})}, wanted);
  expectResults(
      modelOf(18, R"(g (float[2,3] x) => (float m, float s) <int64[1] one = {1}, int64[2] parts = {1, 2}> {
    m = ReduceMean<keepdims = 0>(x, one)
    first, s = Split<axis = 1>(x, parts) })"),
      {counting({2, 3})}, wanted);
}

TEST(Opsets, GroupNormalizationScalesGroupsAndLaterChannels) {
  const auto model = [](int opset) {
    return modelOf(opset,
                   "g (float[1,4] x, float[N] s, float[N] b) => (float y) { y = "
                   "GroupNormalization<num_groups = 2>(x, s, b) }");
  };
  expectResults(model(18), {counting({1, 4}), floats({2}, {2, 3}), floats({2}, {0})},
                {floats({1, 4}, {-2, 2, -3, 3})});
  expectResults(model(21), {counting({1, 4}), floats({4}, {1, 2, 3, 4}), floats({4}, {0})},
                {floats({1, 4}, {-1, 2, -3, 4})});
}

TEST(Opsets, AttentionIsCausalAndSharesHeads) {
  const ModelSource model = modelOf(
      23, "g (float[1,2,T,1] q, float[1,1,T,1] v) => (float y) { y = Attention<is_causal = 1>(q, v, v) }");
  expectResults(model, {floats({1, 2, 3, 1}, {0}), counting({1, 1, 3, 1})},
                {floats({1, 2, 3, 1}, {0, 0.5, 1})});
}

TEST(Opsets, AnEmptyVectorJoinsAnythingFromEitherSide) {
  const ModelSource model =
      modelOf(17, "g (float[0] none, float[2,3] x) => (float y) { y = Concat<axis = -2>(none, x, none) }");
  EXPECT_TRUE(areClose(runInterpreted(model, {}, {counting({0}), counting({2, 3})}), {counting({2, 3})}));
}

TEST(Opsets, AnUnknownOpsetOrAttributeIsRefused) {
  EXPECT_THAT(refusalOf(modelOf(99, "g (float[2] x) => (float y) { y = Relu(x) }")),
              HasSubstr("has opset 99"));
  EXPECT_THAT(refusalOf(modelOf(6, "g (float[2] x) => (float y) { y = Add<broadcast = 1>(x, x) }")),
              HasSubstr("no Add with the attribute `broadcast`"));
}

TEST(Dims, ShapeChainsFoldIntoSizes) {
  const ModelSource model = modelOf(17, R"(g (float[batch,steps,4] x) => (float y, float z) <
      int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] rest = {-1}, int64 two = {2}> {
    shape = Shape(x)
    b = Gather(shape, zero)
    t = Gather(shape, one)
    rows = Mul(b, t)
    doubled = Mul(rows, two)
    row = Unsqueeze(doubled, first)
    wanted = Concat<axis = 0>(row, rest)
    y = Reshape(x, wanted)
    isOpen = Equal(wanted, rest)
    target = Where(isOpen, one, wanted)
    z = Expand(one, target) })");
  EXPECT_EQ(
      signatureOf(model),
      "forward(x: f32[batch, steps, 4]) -> (y: f32[2 * batch * steps, 2], z: i64[2 * batch * steps, 1])");
  expectResults(model, {counting({1, 3, 4})}, {counting({6, 2}), integers({6, 1}, {1})});
}

TEST(Dims, ASizeMayPassThroughFloats) {
  const ModelSource model =
      modelOf(13, R"(g (float[N] x) => (float y) <float half = {0.5}, int64[1] zero = {0}> {
    shape = Shape(x)
    real = Cast<to = 1>(shape)
    scaled = Mul(real, half)
    whole = Floor(scaled)
    end = Cast<to = 7>(whole)
    y = Slice(x, zero, end) })");
  expectResults(model, {counting({5})}, {counting({2})});
}

TEST(Dims, ASliceClampsAtEachCall) {
  const ModelSource model = modelOf(9, R"(g (float[N] x) => (float head, float tail, float last) {
    head = Slice<starts = [0], ends = [3]>(x)
    tail = Slice<starts = [-3], ends = [9223372036854775807]>(x)
    last = Slice<starts = [-1], ends = [9223372036854775807]>(x) })");
  expectResults(model, {counting({0})}, {counting({0}), counting({0}), counting({0})});
  expectResults(model, {counting({2})}, {counting({2}), counting({2}), floats({1}, {1})});
  expectResults(model, {counting({5})}, {counting({3}), floats({3}, {2, 3, 4}), floats({1}, {4})});
}

TEST(Dims, ASliceMayStartAtTheLeastInteger) {
  expectResults(
      modelOf(13,
              R"(g (float[3] x) => (float y) <int64[1] least = {-9223372036854775808}, int64[1] end = {-1}> {
    y = Slice(x, least, end) })"),
      {counting({3})}, {counting({2})});
}

TEST(Dims, TwoNamesForOneSizeAreCheckedAtEachCall) {
  const ModelSource model = modelOf(13, "g (float[N] x, float[?] y) => (float z) { z = Add(x, y) }");
  EXPECT_THAT(signatureOf(model), HasSubstr("forward(x: f32[N], y: f32[y_dim0])"));
  expectResults(model, {counting({2}), counting({2})}, {floats({2}, {0, 2})});
  EXPECT_THAT([&] { runCompiled(model, {}, {counting({2}), counting({3})}); },
              ThrowsMessage<std::exception>(HasSubstr("2 does not broadcast to 3")));
}

TEST(Dims, WindowsFollowThem) {
  const ModelSource model =
      modelOf(19, R"(g (float[1,1,N] x) => (float top, float mean, float up) <float[1,1,2] w = {1, 2}> {
    top = MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x)
    mean = AveragePool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">(x)
    up = ConvTranspose<strides = [2], pads = [1, 0]>(x, w) })");
  expectResults(
      model, {counting({1, 1, 3})},
      {floats({1, 1, 2}, {1, 2}), floats({1, 1, 2}, {0.5, 1.5}), floats({1, 1, 5}, {0, 1, 2, 2, 4})});
  expectResults(
      model, {counting({1, 1, 4})},
      {floats({1, 1, 2}, {1, 3}), floats({1, 1, 2}, {1, 2.5}), floats({1, 1, 7}, {0, 1, 2, 2, 4, 3, 6})});
}

TEST(Dims, AConvolutionOfManyChannelsIsRight) {
  const ModelSource model = modelOf(
      17, "g (float[N,32,H,W] x, float[32,32,3,3] w) => (float y) { y = Conv<pads = [1, 1, 1, 1]>(x, w) }");
  const Literals arguments{floats({2, 32, 7, 6}, {1, -2, 3, 0, 5}),
                           floats({32, 32, 3, 3}, {2, -1, 0, 1, 3, -2, 1})};
  EXPECT_EQ(runCompiled(model, {}, arguments), runInterpreted(model, {}, arguments));
}

TEST(Dims, ADilatedWindowIsNoBlock) {
  expectResults(modelOf(19,
                        "g (float[1,1,5] x) => (float y) { y = AveragePool<kernel_shape = [2], strides = "
                        "[2], dilations = [2]>(x) }"),
                {counting({1, 1, 5})}, {floats({1, 1, 2}, {1, 3})});
}

TEST(Dims, FixingOneDecidesABranch) {
  const ModelSource model = modelOf(13, R"(g (float[N] x) => (float y) <int64 one = {1}> {
    count = Size(x)
    isSingle = Equal(count, one)
    y = If(isSingle) <then_branch = a () => (float s) { s = ReduceSum<keepdims = 0>(x) }, else_branch = b () => (float v) { v = Identity(x) }> })");
  EXPECT_THAT(refusalOf(model), AllOf(HasSubstr("the branches give f32 and f32[N]"), HasSubstr("--dim")));
  expectResults(model, {floats({1}, {7})}, {floats({}, {7})}, {.dims = {{"N", 1}}});
}

constexpr const char* kDoublingLoop = R"(
    y, steps = Loop(count, go, x) <body = step (int64 i, bool on, float h) => (bool next, float twice, float seen) {
      next = Identity(on)
      twice = Add(h, h)
      seen = Identity(h) }> })";

TEST(ControlFlow, ADimCountsALoop) {
  const ModelSource model =
      modelOf(16, std::string("g (float[N] x) => (float y, float steps) <bool go = {1}> { count = Size(x)") +
                      kDoublingLoop);
  expectResults(model, {floats({2}, {1, 3})}, {floats({2}, {4, 12}), floats({2, 2}, {1, 3, 2, 6})});
}

TEST(ControlFlow, StackingADataDependentCountIsRefused) {
  EXPECT_THAT(refusalOf(modelOf(
                  16, std::string("g (float[2] x, int64 count) => (float y, float steps) <bool go = {1}> {") +
                          kDoublingLoop)),
              HasSubstr("how many steps this Loop takes depends on data"));
}

TEST(ControlFlow, DataMayEndALoopThatStacksNothing) {
  const ModelSource model =
      modelOf(16, R"(g (float x, int64 count, bool go) => (float y) <float limit = {10}> {
    y = Loop(count, go, x) <body = step (int64 i, bool on, float h) => (bool next, float twice) {
      twice = Add(h, h)
      next = Less(twice, limit) }> })");
  const auto expect = [&](double count, double go, double wanted) {
    expectResults(model, {floats({}, {1}), integers({}, {count}), tensorOf(ir::DType::Bool, {}, {go})},
                  {floats({}, {wanted})});
  };
  expect(2, 1, 4);
  expect(1e18, 1, 16);
  expect(0, 1, 1);
  expect(5, 0, 1);
}

TEST(ControlFlow, AShortLoopMayGrowAValue) {
  const ModelSource model = modelOf(16, R"(g (float[2] x) => (float y) <int64 count = {2}, bool go = {1}> {
    y = Loop(count, go, x) <body = step (int64 i, bool on, float h) => (bool on, float more) { more = Concat<axis = 0>(h, x) }> })");
  expectResults(model, {counting({2})}, {floats({6}, {0, 1})});
}

TEST(ControlFlow, ScanHasAxesAndDirections) {
  const ModelSource model = modelOf(16, R"(g (float[2] h0, float[2,T] x) => (float h, float y) {
    h, y = Scan(h0, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
      body = step (float h, float v) => (float sum, float sum) { sum = Add(h, v) }> })");
  expectResults(model, {floats({2}, {0}), counting({2, 3})},
                {floats({2}, {3, 12}), floats({2, 3}, {2, 3, 3, 5, 9, 12})});
}

TEST(ControlFlow, ARecurrentLayerStopsAtEachLength) {
  const ModelSource model = modelOf(
      14,
      R"(g (float[T,B,1] x, float[2,2] b, int32[B] lengths) => (float y, float h) <float[2,1,1] w = {1, 1}> {
    y, h = RNN<hidden_size = 1, direction = "bidirectional", activations = ["Relu", "Relu"]>(x, w, w, b, lengths) })");
  expectResults(model,
                {floats({3, 1, 1}, {1, 2, 4}), floats({2, 2}, {0}), tensorOf(ir::DType::I32, {1}, {2})},
                {floats({3, 2, 1, 1}, {1, 3, 3, 2, 0, 0}), floats({2, 1, 1}, {3, 3})});
}

TEST(ControlFlow, AFilesOwnFunctionsAreExpanded) {
  const ModelSource model = modelOf(16, R"(g (float[2] x) => (float y) { y = local.Leak<slope = 0.5>(x) }
    <domain: "local", opset_import: ["": 16]> Leak<slope>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) })");
  expectResults(model, {floats({2}, {-2, 2})}, {floats({2}, {-1, 2})});
}

TEST(Classical, ALinearPipelineGivesLabelsAndScores) {
  const ModelSource model = modelOf(17, R"(g (float[?,2] x) => (int64 label, float scores) {
    scaled = ai.onnx.ml.Scaler<offset = [1.0, 0.0], scale = [2.0, 1.0]>(x)
    label, p = ai.onnx.ml.LinearClassifier<classlabels_ints = [7, 9], coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 1.0], post_transform = "SOFTMAX">(scaled)
    scores = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 9]>(p) })");
  const double p = 1 / (1 + std::exp(-1.0));
  expectResults(model, {floats({2, 2}, {2, 0, 1, 0})},
                {integers({2}, {7, 9}), floats({2, 2}, {p, 1 - p, 1 - p, p})});
}

std::string treesWith(const std::string& trueChildren) {
  return R"(g (float[N,2] x) => (float y) { y = ai.onnx.ml.TreeEnsembleRegressor<n_targets = 1, base_values = [100.0],
    nodes_treeids = [0, 0, 0, 0, 0, 1], nodes_nodeids = [0, 1, 2, 3, 4, 0], nodes_featureids = [0, 0, 1, 0, 0, 0],
    nodes_modes = ["BRANCH_LEQ", "LEAF", "BRANCH_GT", "LEAF", "LEAF", "LEAF"], nodes_values = [1.0, 0.0, 5.0, 0.0, 0.0, 0.0],
    nodes_missing_value_tracks_true = [0, 0, 1, 0, 0, 0], nodes_falsenodeids = [2, 0, 4, 0, 0, 0], nodes_truenodeids = )" +
         trueChildren + R"(,
    target_treeids = [0, 0, 0, 1], target_nodeids = [1, 3, 4, 0], target_ids = [0, 0, 0, 0], target_weights = [1.0, 2.0, 3.0, 10.0]>(x) })";
}

TEST(Classical, TreesFollowTiesAndMissingValues) {
  expectResults(modelOf(17, treesWith("[1, 0, 3, 0, 0, 0]")), {floats({4, 2}, {1, 0, 2, 6, 2, 5, NAN, NAN})},
                {floats({4, 1}, {111, 112, 113, 112})});
  EXPECT_THAT(refusalOf(modelOf(17, treesWith("[1, 0, 0, 0, 0, 0]"))), HasSubstr("form a cycle"));
  EXPECT_THAT(refusalOf(modelOf(17, treesWith("[1, 0, 8, 0, 0, 0]"))), HasSubstr("tree 0 has no node 8"));
}

TEST(Refusals, ListEveryNodeAtFaultAndNoOther) {
  const std::string refusal = refusalOf(modelOf(17, R"(g (float[N] x, int64[2] shape, bool c) => (float sum) {
    found = NonZero(x)
    innocent = Neg(found)
    half = Cast<to = 14>(innocent)
    shaped = Reshape(x, shape)
    reshaped = Reshape(shaped, shape)
    sum = If(c) <then_branch = a () => (float t) { inner = Mystery(x) t = Neg(inner) }, else_branch = b () => (float e) { e = Enigma(x) }> })"));
  EXPECT_THAT(refusal,
              AllOf(HasSubstr("m.onnx:1:1: error: Kiln has no operator NonZero"),
                    HasSubstr("found: NonZero(x)"), HasSubstr("no type complex64"), HasSubstr("half: Cast"),
                    HasSubstr("`shape` must be known while compiling"), HasSubstr("| shaped: Reshape"),
                    HasSubstr("depends on data (2 nodes: 4, 5)"), HasSubstr("inner: Mystery"),
                    HasSubstr("e: Enigma"), Not(HasSubstr("innocent: Neg"))));
}

TEST(Refusals, GiveOneLineToEachCause) {
  std::string nodes;
  for (int i = 0; i < 200; ++i) nodes += fmt::format("c{0} = Cast<to = 14>(x) r{0} = Relu(i{1}) ", i, i % 2);
  const std::string refusal =
      refusalOf(modelOf(17, "g (float[2] x, uint32[2] i0, uint32[2] i1) => (float y) { " + nodes +
                                "y = Neg<p = 1>(x) z = Neg<q = 1>(x) }"));
  EXPECT_THAT(
      refusal,
      AllOf(HasSubstr("m.onnx:1:1: error: Kiln has no type complex64 (200 nodes: 1, 3, 5, 7, 9, …)\n"),
            HasSubstr("(200 nodes: 2, 4, "), HasSubstr("(2 inputs in all)"), HasSubstr("attribute `p`"),
            HasSubstr("attribute `q`")));
  EXPECT_EQ(std::ranges::count(refusal, '^'), 4);
}

TEST(Refusals, NameTheNodesThatReadAnInputOfAnUnknownType) {
  EXPECT_THAT(refusalOf(modelOf(17, "g (uint32[2] x) => (uint32 y) { y = Relu(x) }")),
              AllOf(HasSubstr("the input `x` is uint32"), HasSubstr("y: Relu(x)")));
}

TEST(Refusals, NameAnInputWhoseSizeOverflows) {
  EXPECT_THAT(refusalOf(modelOf(17, "g (float[2000000000,2000000000,4] x) => (float y) { y = Relu(x) }")),
              HasSubstr("the input `x` is too large"));
}

TEST(Refusals, ADefineFixesAnInput) {
  const ModelSource model =
      modelOf(17, "g (float[6] x, int64[2] shape) => (float y) { y = Reshape(x, shape) }");
  expectResults(model, {counting({6})}, {counting({2, 3})}, {.defines = {{"shape", "[2, -1]"}}});
  EXPECT_THROW(check(model, {.defines = {{"shape", "[2]"}}}), OptionError);
  EXPECT_THROW(check(model, {.defines = {{"shape", "[2, 1.5]"}}}), OptionError);
  EXPECT_THROW(check(model, {.defines = {{"other", "1"}}}), OptionError);
}

}  // namespace
}  // namespace kiln::onnx
