// What ONNX's node tests leave out of the operators on images.

#include <cmath>

#include "tests/onnx/runner.h"

namespace kiln::onnx {
namespace {

void expectInterpreted(int opset, const std::string& graph, const Literals& arguments,
                       const Literals& wanted) {
  EXPECT_TRUE(areClose(runInterpreted(modelOf(opset, graph), {}, arguments), wanted)) << graph;
}

TEST(Sampling, AGridMayLieFarOutside) {
  const auto expectPadded = [](const std::string& padding, const std::vector<double>& wanted) {
    expectInterpreted(20,
                      "g (float[N,1,W] x, float[N,P,1] at) => (float y) { y = GridSample<align_corners = 1, "
                      "padding_mode = \"" +
                          padding + "\">(x, at) }",
                      {floats({1, 1, 3}, {1, 2, 4}), floats({1, 3, 1}, {0.5, 1.5, -1e9})},
                      {floats({1, 1, 3}, wanted)});
  };
  expectPadded("zeros", {3, 2, 0});
  expectPadded("border", {3, 4, 1});
}

// The image is 8 y + x, so the mean of a bin is the value at its centre.
TEST(Sampling, RegionsChooseTheirOwnNumbersOfSamples) {
  const ModelSource model = modelOf(16,
                                    "g (float[N,C,H,W] x, float[R,4] boxes, int64[R] which) => (float y) { y "
                                    "= RoiAlign<output_width = 2>(x, boxes, which) }");
  const auto arguments = [](const std::vector<double>& boxes) {
    return Literals{counting({2, 1, 8, 8}), floats({3, 4}, boxes), integers({3}, {0, 1, 0})};
  };
  expectResults(model, arguments({1, 1, 7, 6, 2, 2, 3, 3, 4, 4, 4, 4}),
                {floats({3, 1, 1, 2}, {26, 29, 81.75, 82.25, 0, 0})});
  EXPECT_THAT([&] { runInterpreted(model, {}, arguments({0, 0, 1e9, 1e9})); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("a bin of a region")));
}

TEST(Sampling, ARegionsEmptyBinsAreZero) {
  expectInterpreted(17,
                    "g (float[N,C,H,W] x, float[R,5] boxes) => (float y) { y = MaxRoiPool<pooled_shape = [1, "
                    "2]>(x, boxes) }",
                    {counting({1, 1, 4, 4}), floats({2, 5}, {0, 0, 0, 2, 1, 0, 2, 3, 5, 3})},
                    {floats({2, 1, 1, 2}, {5, 6, 15, 0})});
}

TEST(Sampling, ResizeKeepsTheAspectRatioOfDimsAndSmooths) {
  expectResults(modelOf(19, R"(g (float[H,W] x) => (float y) <int64[2] sizes = {2, 2}, float[0] none = {}> {
    y = Resize<mode = "linear", antialias = 1, keep_aspect_ratio_policy = "not_larger">(x, none, none, sizes) })"),
                {floats({2, 4}, {0, 8, 0, 16})}, {floats({1, 2}, {3, 9})});
}

TEST(Sampling, InterpolatedIntegersAreRounded) {
  expectInterpreted(
      19,
      R"(g (uint8[2] x) => (uint8 y) <float[1] scales = {2}, float[0] none = {}> { y = Resize<mode = "linear">(x, none, scales) })",
      {tensorOf(ir::DType::U8, {2}, {0, 255})}, {tensorOf(ir::DType::U8, {4}, {0, 64, 191, 255})});
}

// Along the first space axis, the input's pairs are (0, 1), (2, 3) and (4, 5).
TEST(Windows, HaveAnyNumberOfAxes) {
  const std::vector<int64_t> pooled{1, 1, 2, 1, 1, 1};
  expectResults(
      modelOf(
          17,
          R"(g (float[N,1,D,1,1,2] x) => (float conv, float back, float mean, float max, int64 at) <float[1,1,2,1,1,2] w = {1, 0, 0, 10}> {
    conv = Conv(x, w)
    back = ConvTranspose(conv, w)
    mean = AveragePool<kernel_shape = [2, 1, 1, 2], pads = [1, 0, 0, 0, 0, 0, 0, 0], strides = [2, 1, 1, 1]>(x)
    max, at = MaxPool<kernel_shape = [2, 1, 1, 2]>(x) })"),
      {counting({1, 1, 3, 1, 1, 2})},
      {floats(pooled, {30, 52}), floats({1, 1, 3, 1, 1, 2}, {30, 0, 52, 300, 0, 520}),
       floats(pooled, {0.5, 3.5}), floats(pooled, {3, 5}), integers(pooled, {3, 5})});
}

TEST(Windows, ColumnsAddUpWhereTheyOverlap) {
  expectInterpreted(18,
                    "g (float[N,2,L] x) => (float y) <int64[1] image = {3}, int64[1] block = {2}> { y = "
                    "Col2Im<pads = [1, 0]>(x, image, block) }",
                    {counting({1, 2, 3})}, {floats({1, 1, 3}, {1 + 3, 2 + 4, 5})});
}

// The first element of the window moves half a pixel on, and the second leaves the image.
TEST(Windows, ADeformedOneIsInterpolated) {
  expectInterpreted(19,
                    "g (float[N,1,W] x, float[N,2,1] offsets) => (float y) <float[1,1,2] w = {1, 100}> { y = "
                    "DeformConv(x, w, offsets) }",
                    {floats({1, 1, 2}, {2, 4}), floats({1, 2, 1}, {0.5, 1})}, {floats({1, 1, 1}, {3})});
}

}  // namespace
}  // namespace kiln::onnx
