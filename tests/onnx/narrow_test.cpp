// Models in half precision, and quantized ones.

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "tests/onnx/runner.h"
#include "tests/onnx/serialized.h"

namespace kiln::onnx {
namespace {

using ir::DType;
using testing::HasSubstr;

/// `initializers` are in protobuf's text format, since that of ONNX cannot spell all types.
ModelSource modelWith(const std::string& graph, const std::vector<std::string>& initializers) {
  return {"m.onnx", serialize(21, graph,
                              {.merged = fmt::format("graph {{ initializer {{ {} }} }}",
                                                     fmt::join(initializers, "} initializer {"))})};
}

std::vector<std::string> statesOf(const ModelSource& source) {
  const CompiledModel model(source);
  std::vector<std::string> states;
  for (const kiln_state& state : std::span(model.descriptor().states, model.descriptor().state_count))
    states.push_back(fmt::format("{}: {}", state.name, nameOf(static_cast<DType>(state.dtype))));
  return states;
}

ir::Literal randomCodes(DType dtype, std::vector<int64_t> shape) {
  std::mt19937 generator(shape.size() + shape.back());
  ir::Literal codes(dtype, std::move(shape));
  for (int64_t i = 0; i < codes.size(); ++i) codes.setInteger(i, static_cast<int64_t>(generator() % 256));
  return codes;
}

TEST(HalfModels, KeepTheirWeightsNarrow) {
  const ModelSource model = modelWith(
      "g (float16[N,2] x, int64[1] i) => (float16 y, float16 row) { y = MatMul(x, w) row = Gather(w, i) }",
      {"name: 'w' data_type: 10 dims: [2, 1] int32_data: [0x3C00, 0xC000]"});
  expectResults(model, {tensorOf(DType::F16, {1, 2}, {3, 5}), integers({1}, {1})},
                {tensorOf(DType::F16, {1, 1}, {-7}), tensorOf(DType::F16, {1, 1}, {-2})});
  EXPECT_THAT(statesOf(model), testing::ElementsAre("w: f16"));
}

// 300 squared overflows f16.
TEST(HalfModels, AreNotRoundedBetweenNodes) {
  expectResults(
      modelOf(17, R"(g (float16[1,1] x) => (float16 y, bool overflows, float cast) {
    square = Mul(x, x)
    moved = Transpose(square)
    y = Sqrt(moved)
    overflows = IsInf(moved)
    cast = Cast<to = 1>(square) })"),
      {tensorOf(DType::F16, {1, 1}, {300})},
      {tensorOf(DType::F16, {1, 1}, {300}), tensorOf(DType::Bool, {1, 1}, {1}), floats({1, 1}, {HUGE_VAL})});
}

TEST(HalfModels, CarryHalvesThroughLoopsAndKeepStatisticsWide) {
  expectResults(modelOf(17, R"(g (bfloat16[2] h0, bfloat16[T,2] xs) => (bfloat16 y, float mean) {
    h = Scan(h0, xs) <num_scan_inputs = 1, body = b (bfloat16[2] a, bfloat16[2] x) => (bfloat16[2] s) { s = Add(a, x) }>
    y, mean = LayerNormalization(h, h0) })"),
                {tensorOf(DType::BF16, {2}, {1, 2}), tensorOf(DType::BF16, {3, 2}, {1, 2})},
                {tensorOf(DType::BF16, {2}, {-1, 2}), floats({1}, {6})});
}

TEST(QuantizedModels, ProductsTakeOutBothZeroPoints) {
  const int64_t rows = 5, inner = 700, columns = 3;
  for (const DType dtype : {DType::U8, DType::I8}) {
    const ir::Literal x = randomCodes(DType::U8, {rows, inner}), w = randomCodes(dtype, {inner, columns});
    const ir::Literal xZero = randomCodes(DType::U8, {rows}), wZero = randomCodes(dtype, {columns});
    ir::Literal y(DType::I32, {rows, columns});
    for (int64_t i = 0; i < y.size(); ++i) {
      const int64_t row = i / columns, column = i % columns;
      for (int64_t k = 0; k < inner; ++k)
        y.setInteger(i, y.integerAt(i) + (x.integerAt(row * inner + k) - xZero.integerAt(row)) *
                                             (w.integerAt(k * columns + column) - wZero.integerAt(column)));
    }
    expectResults(modelOf(17, fmt::format("g (uint8[M,K] x, {0}[K,3] w, uint8[M] a, {0}[3] b) => (int32 y) "
                                          "{{ y = MatMulInteger(x, w, a, b) }}",
                                          dtype == DType::U8 ? "uint8" : "int8")),
                  {x, w, xZero, wZero}, {y});
  }
}

// The sums are odd and above 2^24, so no f32 holds them.
TEST(QuantizedModels, AnIntegerConvolutionIsExact) {
  const double tap = 65 * (255 - 2) * -127;
  expectResults(modelOf(17,
                        "g (uint8[N,130,3,3] x, int8[2,65,3,3] w, uint8 zero) => (int32 y) { y = "
                        "ConvInteger<group = 2, pads = [0, 1, 0, 0]>(x, w, zero) }"),
                {tensorOf(DType::U8, {1, 130, 3, 3}, {255}), tensorOf(DType::I8, {2, 65, 3, 3}, {-127}),
                 tensorOf(DType::U8, {}, {2})},
                {tensorOf(DType::I32, {1, 2, 1, 2}, {6 * tap, 9 * tap})});
}

// Up to 256 taps, it is summed in f32.
TEST(QuantizedModels, ADepthwiseConvolutionIsExact) {
  for (const int64_t side : {3, 16, 17}) {
    expectResults(modelOf(17, fmt::format("g (uint8[N,32,H,W] x, uint8[32,1,{0},{0}] w) => (int32 y) {{ y = "
                                          "ConvInteger<group = 32>(x, w) }}",
                                          side)),
                  {tensorOf(DType::U8, {1, 32, side + 7, side + 7}, {255}),
                   tensorOf(DType::U8, {32, 1, side, side}, {255})},
                  {tensorOf(DType::I32, {1, 32, 8, 8}, {255.0 * 255 * static_cast<double>(side * side)})});
  }
}

// x stands for (1, 2), and w for ((1, 2), (3, 4)) before its scales.
TEST(QuantizedModels, DequantizedFactorsMayHaveScalesAlongEitherAxis) {
  const auto expectProducts = [](int axis, const std::vector<double>& plain,
                                 const std::vector<double>& transposed) {
    expectResults(
        modelOf(
            17,
            fmt::format(
                R"(g (uint8[1,2] a, uint8 z, int8[2,2] b, uint8[1,2,1] image, int8[2,2,1] filter) => (float p, float q, float c) <float s = {{0.5}}, float[2] t = {{1, 10}}> {{
      x = DequantizeLinear(a, s, z)
      w = DequantizeLinear<axis = {0}>(b, t)
      p = MatMul(x, w)
      q = Gemm<transB = 1>(x, w)
      i = DequantizeLinear(image, s, z)
      f = DequantizeLinear<axis = {0}>(filter, t)
      c = Conv(i, f) }})",
                axis)),
        {tensorOf(DType::U8, {1, 2}, {5, 7}), tensorOf(DType::U8, {}, {3}),
         tensorOf(DType::I8, {2, 2}, {1, 2, 3, 4}), tensorOf(DType::U8, {1, 2, 1}, {5, 7}),
         tensorOf(DType::I8, {2, 2, 1}, {1, 2, 3, 4})},
        {floats({1, 2}, plain), floats({1, 2}, transposed), floats({1, 2, 1}, transposed)});
  };
  expectProducts(0, {61, 82}, {5, 110});
  expectProducts(1, {7, 100}, {41, 83});
}

// From 33,026 terms on, such a sum would overflow an i32.
TEST(QuantizedModels, DequantizedFactorsMayBeLong) {
  for (const int64_t length : {32768, 34000}) {
    const ModelSource model =
        modelOf(17, fmt::format(R"(g (uint8[1,{0}] a, uint8[{0},1] b, float s) => (float y) {{
      x = DequantizeLinear(a, s)
      w = DequantizeLinear(b, s)
      y = MatMul(x, w) }})",
                                length));
    expectResults(
        model,
        {tensorOf(DType::U8, {1, length}, {255}), tensorOf(DType::U8, {length, 1}, {255}), floats({}, {1})},
        {floats({1, 1}, {255.0 * 255 * static_cast<double>(length)})});
  }
}

TEST(QuantizedModels, WeightsAreStatesWithTheirOwnNames) {
  const ModelSource model =
      modelWith(R"(g (int64[N] i) => (float y) <float s = {0.5}, float[2] scales = {1, 2}> {
    rows = Gather(table, i)
    x = DequantizeLinear(rows, s, zero)
    w = DequantizeLinear(codes, scales)
    y = MatMul(x, w) })",
                {"name: 'table' data_type: 2 dims: [2, 2] int32_data: [0, 0, 130, 132]",
                 "name: 'zero' data_type: 2 int32_data: 128",
                 "name: 'codes' data_type: 3 dims: [2, 2] int32_data: [1, -1, 3, -4]"});
  expectResults(model, {integers({1}, {1})}, {floats({1, 2}, {7, -18})});
  EXPECT_THAT(statesOf(model), testing::ElementsAre("scales: f32", "table: u8", "codes: i8"));
}

TEST(QuantizedModels, RoundingIsToEvenAndSaturates) {
  expectResults(
      modelOf(17, "g (float[N] x, float s, int8 z) => (int8 y) { y = QuantizeLinear(x, s, z) }"),
      {floats({6}, {1, 3, -1, 1e30, -HUGE_VAL, NAN}), floats({}, {2}), tensorOf(DType::I8, {}, {1})},
      {tensorOf(DType::I8, {6}, {1, 3, 1, 127, -128, -128})});
}

TEST(QuantizedModels, CodesOfFourBitsStayPacked) {
  const ModelSource model =
      modelWith("g (float[1,2] s) => (float y) { y = DequantizeLinear<block_size = 3>(w, s) }",
                {"name: 'w' data_type: 22 dims: [1, 5] int32_data: [0xF1, 0x78, 0x0E]"});
  expectResults(model, {floats({1, 2}, {1, 10})}, {floats({1, 5}, {1, -1, -8, 70, -20})});
  EXPECT_THAT(statesOf(model), testing::ElementsAre("w: u8"));
}

TEST(QuantizedModels, CodesOfSixteenBitsCanOnlyBeMovedAndDequantized) {
  const auto model = [](const std::string& op) {
    return modelWith("g (float[2] x) => (float y) <float s = {1}> { q = QuantizeLinear(x, s, z) r = " + op +
                         "(q) y = DequantizeLinear(r, s, z) }",
                     {"name: 'z' data_type: 5 int32_data: -300"});
  };
  expectResults(model("Transpose"), {floats({2}, {1000.4, 1e6})}, {floats({2}, {1000, 32767 + 300})});
  EXPECT_THAT(refusalOf(model("Neg")), HasSubstr("is int16, which Kiln can only cast or dequantize"));
  expectResults(modelWith("g () => (float y) { y = Cast<to = 1>(w) }",
                          {"name: 'w' data_type: 4 dims: 1 int32_data: 60000"}),
                {}, {floats({1}, {60000})});
}

TEST(QuantizedModels, OnnxRuntimesOperatorsFollowTheirFloatOnes) {
  const auto bytes = [](std::vector<int64_t> shape, const std::vector<double>& codes) {
    return tensorOf(DType::U8, std::move(shape), codes);
  };
  // The codes stand for -2, 0, 1 and 5.
  const Literals wanted{bytes({1, 1, 4}, {6, 10, 12, 20}),
                        bytes({1, 1, 4}, {14, 10, 11, 35}),
                        bytes({1, 1, 4}, {9, 10, 11, 15}),
                        bytes({1, 1, 4}, {10, 10, 11, 11}),
                        bytes({1, 1, 1}, {11}),
                        bytes({1, 1, 2}, {9, 13}),
                        bytes({1, 1, 4}, {10, 10, 10, 11}),
                        bytes({1, 1, 8}, {8, 10, 11, 15, 6, 10, 12, 20})};
  expectResults(
      modelOf(
          17,
          R"(g (uint8[1,1,4] x, uint8 z) => (uint8 a, uint8 b, uint8 c, uint8 d, uint8 e, uint8 f, uint8 h, uint8 i) <float s = {0.5}, float t = {1}> {
    a = com.microsoft.QLinearAdd(x, s, z, x, s, z, t, z)
    b = com.microsoft.QLinearMul(x, s, z, x, s, z, t, z)
    c = com.microsoft.QLinearLeakyRelu<alpha = 0.5>(x, s, z, t, z)
    d = com.microsoft.QLinearSigmoid(x, s, z, t, z)
    e = com.microsoft.QLinearGlobalAveragePool<channels_last = 0>(x, s, z, t, z)
    f = com.microsoft.QLinearAveragePool<kernel_shape = [2], strides = [2]>(x, s, z, t, z)
    h = com.microsoft.QLinearSoftmax<opset = 13>(x, s, z, t, z)
    i = com.microsoft.QLinearConcat<axis = 2>(t, z, x, s, z, x, t, z) })"),
      {bytes({1, 1, 4}, {6, 10, 12, 20}), bytes({}, {10})}, wanted);
}

TEST(QuantizedModels, AnAverageCountsTheOverhangAsOnnxRuntimeDoes) {
  expectResults(modelOf(17, R"(g (uint8[1,1,3] x, uint8 z) => (uint8 y) <float s = {1}> {
    y = com.microsoft.QLinearAveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>(x, s, z, s, z) })"),
                {tensorOf(DType::U8, {1, 1, 3}, {100, 100, 100}), tensorOf(DType::U8, {}, {0})},
                {tensorOf(DType::U8, {1, 1, 2}, {100, 50})});
}

TEST(QuantizedModels, QGemmAddsItsBiasBeforeItScales) {
  expectResults(
      modelOf(
          17,
          R"(g (uint8[1,2] x, uint8 z, int8[2,2] w, int8[2] wz) => (float y) <float s = {0.5}, float[2] t = {1, 4}, int32[2] c = {10, 20}> {
    y = com.microsoft.QGemm<transB = 1, alpha = 3.0>(x, s, z, w, t, wz, c) })"),
      {tensorOf(DType::U8, {1, 2}, {2, 3}), tensorOf(DType::U8, {}, {1}),
       tensorOf(DType::I8, {2, 2}, {1, 2, -3, 4}), tensorOf(DType::I8, {2}, {0})},
      {floats({1, 2}, {1.5 * 15, 6 * 25})});
}

// From 128 columns on, they are dequantized a panel at a time.
TEST(QuantizedModels, AMatrixOfBitsHasAnyNumberOfColumns) {
  for (const int64_t columns : {127, 128, 200}) {
    const ir::Literal w = randomCodes(DType::U8, {columns, 1, 8}), zero = randomCodes(DType::U8, {columns});
    ir::Literal y(DType::F32, {2, columns});
    for (int64_t i = 0; i < y.size(); ++i) {
      const int64_t row = i / columns, column = i % columns;
      for (int64_t k = 0; k < 16; ++k) {
        const int64_t code = (w.integerAt(column * 8 + k / 2) >> (k % 2 * 4)) & 15;
        y.setInteger(i, y.integerAt(i) + (row * 16 + k) * (code - (zero.integerAt(column) & 15)) * column);
      }
    }
    expectResults(
        modelOf(17,
                fmt::format("g (float[T,16] x, uint8[{0},1,8] w, float[{0}] s, uint8[{0}] z) => (float y) {{ "
                            "y = com.microsoft.MatMulNBits<K = 16, N = {0}, block_size = 16>(x, w, s, z) }}",
                            columns)),
        {counting({2, 16}), w, counting({columns}), zero}, {y});
  }
}

TEST(QuantizedModels, ATableOfFourBitsIsGatheredPacked) {
  const ModelSource model = modelWith(
      "g (int64[1] i) => (float y) <float[2,1] s = {1, 3}> { y = "
      "com.microsoft.GatherBlockQuantized<block_size = 16>(w, i, s) }",
      {"name: 'w' data_type: 22 dims: [2, 2] int32_data: [0x11, 0x7E]"});
  expectResults(model, {integers({1}, {1})}, {floats({1, 2}, {-6, 21})});
}

// Each byte holds the codes 9 and 6, and the zero point is 8 by default.
TEST(QuantizedModels, BlocksOfBitsAreMultipliedAndGathered) {
  expectResults(
      modelOf(
          17,
          R"(g (float[1,20] x, uint8[1,2,8] w, uint8[2,16] table, int64[1] i) => (float y, float row) <float[2] s = {1, 10}, float[2,1] t = {1, 3}> {
    y = com.microsoft.MatMulNBits<K = 20, N = 1, bits = 4, block_size = 16>(x, w, s)
    row = com.microsoft.GatherBlockQuantized<block_size = 32>(table, i, t) })"),
      {floats({1, 20}, {1}), tensorOf(DType::U8, {1, 2, 8}, {0x69}), tensorOf(DType::U8, {2, 16}, {0x69}),
       integers({1}, {1})},
      {floats({1, 1}, {-8 - 20}), floats({1, 32}, {3, -6})});
}

}  // namespace
}  // namespace kiln::onnx
