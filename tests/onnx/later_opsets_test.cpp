// Operators and options that are newer than the node tests of ONNX 1.12.

#include <cmath>

#include "tests/onnx/runner.h"

namespace kiln::onnx {
namespace {

using ir::DType;

void expectAtNewest(const std::string& graph, const Literals& arguments, const Literals& wanted) {
  EXPECT_TRUE(areClose(runInterpreted(modelOf(29, graph), {}, arguments), wanted)) << graph;
}

// The scores are equal, so each query takes the mean of the values that it sees.
TEST(LaterOpsets, AttentionHasWindowsAndPaddedKeys) {
  expectAtNewest(R"(g (float[B,1,T,1] q, float[B,1,S,1] v, int64[B] lengths) => (float near, float padded) {
    near = Attention<left_window_size = 0, right_window_size = 1>(q, v, v)
    padded = Attention<is_causal = 1>(q, v, v, , , , lengths) })",
                 {floats({2, 1, 2, 1}, {0}), counting({2, 1, 4, 1}), integers({2}, {3, 1})},
                 {floats({2, 1, 2, 1}, {0.5, 1.5, 4.5, 5.5}), floats({2, 1, 2, 1}, {0.5, 1, 0, 4})});
}

TEST(LaterOpsets, StatesPassFromCallToCall) {
  expectAtNewest(
      R"(g (float[1,1,T] x, float[1,1,2] past) => (float y, float state) <float[1,1,2] w = {10, 1}> {
    y, state = CausalConvWithState<dilation = 2>(x, w, , past) })",
      {floats({1, 1, 1}, {3}), floats({1, 1, 2}, {1, 2})},
      {floats({1, 1, 1}, {13}), floats({1, 1, 2}, {2, 3})});
  // The state is halved, and then moves half way to the value: 8, 5, 2.25.
  expectAtNewest(
      R"(g (float[1,T,1] ones, float[1,T,1] v, float[1,1,1,1] past, float[1,T,1] decay, float[1,T,1] rate) => (float y, float state) {
    y, state = LinearAttention<q_num_heads = 1, kv_num_heads = 1>(ones, ones, v, past, decay, rate) })",
      {floats({1, 2, 1}, {1}), floats({1, 2, 1}, {6, 2}), floats({1, 1, 1, 1}, {8}),
       floats({1, 2, 1}, {std::log(0.5)}), floats({1, 2, 1}, {0.5})},
      {floats({1, 2, 1}, {5, 2.25}), floats({1, 1, 1, 1}, {2.25})});
  expectAtNewest(
      R"(g (float[B,3,1] cache, float[B,T,1] x, int64[B] at) => (float y) { y = TensorScatter<mode = "circular">(cache, x, at) })",
      {floats({2, 3, 1}, {9}), counting({2, 2, 1}), integers({2}, {0, 2})},
      {floats({2, 3, 1}, {0, 1, 9, 3, 9, 2})});
}

TEST(LaterOpsets, EachTokenHasItsOwnMatrices) {
  expectAtNewest(
      "g (float[M,2] x, float[2,2,1] w, int64[M,S] which) => (float y) { y = GroupedMatMul(x, w, which) }",
      {counting({2, 2}), counting({2, 2, 1}), integers({2, 2}, {1, 0, 1, 1})},
      {floats({2, 2, 1}, {3, 1, 13, 13})});
}

TEST(LaterOpsets, GatesAndRunningSums) {
  expectAtNewest(
      "g (float[N] x, float[N] logs) => (float a, float b, float c) { a = SwiGLU(x, x) b = GeGLU(x, x) c = "
      "LogCumSumExp(logs) }",
      {floats({3}, {0, 1, 2}), floats({3}, {-HUGE_VAL, 100, 100})},
      {floats({3}, {0, 0.731059, 3.523188}), floats({3}, {0, 0.841345, 3.908999}),
       floats({3}, {-HUGE_VAL, 100, 100.693147})});
}

TEST(LaterOpsets, ShiftsKeepTheSignAndDropWhatOverflows) {
  expectAtNewest(R"(g (int8[N] x, int8[N] by) => (int8 left, int8 right) {
    left = BitShift<direction = "LEFT">(x, by)
    right = BitShift<direction = "RIGHT">(x, by) })",
                 {tensorOf(DType::I8, {4}, {-7, 65, -1, 5}), tensorOf(DType::I8, {4}, {1, 1, 8, -1})},
                 {tensorOf(DType::I8, {4}, {-14, -126, 0, 0}), tensorOf(DType::I8, {4}, {-4, 32, -1, 0})});
}

TEST(LaterOpsets, CodesArePackedByBitsOrInGroups) {
  const ir::Literal codes = tensorOf(DType::U8, {4}, {2, 1, 0, 2});
  expectAtNewest(R"(g (uint8[N] x) => (uint8 bits, uint8 groups, uint8 back) <int64 count = {4}> {
    bits = Pack<bits = 3>(x)
    groups = Pack<radix = 3, group_size = 5>(x)
    back = Unpack<radix = 3, group_size = 5>(groups, count) })",
                 {codes},
                 {tensorOf(DType::U8, {2}, {2 + 8, 4}), tensorOf(DType::U8, {1}, {2 + 3 + 2 * 27}), codes});
}

TEST(LaterOpsets, ImagesAreCentredAndGridsAreMapped) {
  expectAtNewest(
      R"(g (float[H,W] x, float[1,2,3] theta) => (float y, float grid) <int64[2] shape = {2, 2}, int64[4] size = {1, 1, 1, 2}> {
    y = CenterCropPad(x, shape)
    grid = AffineGrid(theta, size) })",
      {counting({1, 5}), counting({1, 2, 3})},
      {floats({2, 2}, {1, 2, 0, 0}), floats({1, 1, 2, 2}, {2, 3.5, 2, 6.5})});
}

TEST(LaterOpsets, GemmTakesAnyRank) {
  expectAtNewest(R"(g (float[B,1,2] batch, float[2] row, float[1,2] w, float[1] c) => (float y, float z) {
    y = Gemm<transB = 1>(batch, w, c)
    z = Gemm<transB = 1, alpha = 2.0>(row, w) })",
                 {counting({2, 1, 2}), floats({2}, {3, 4}), floats({1, 2}, {10, 1}), floats({1}, {100})},
                 {floats({2, 1, 1}, {101, 123}), floats({1}, {68})});
}

TEST(LaterOpsets, ATreeTestsForMembersOfASet) {
  expectAtNewest(R"(g (float[N,1] x) => (float y) {
    y = ai.onnx.ml.TreeEnsemble<n_targets = 1, tree_roots = [0], nodes_featureids = [0], nodes_modes = uint8[1] {6}, nodes_splits = float[1] {0},
      nodes_trueleafs = [1], nodes_truenodeids = [1], nodes_falseleafs = [1], nodes_falsenodeids = [0], membership_values = float[3] {1, 3, 4},
      leaf_targetids = [0, 0], leaf_weights = float[2] {10, 20}>(x) })",
                 {counting({5, 1})}, {floats({5, 1}, {10, 20, 10, 20, 20})});
}

}  // namespace
}  // namespace kiln::onnx
