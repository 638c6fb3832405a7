// What ONNX Runtime's quantizer writes in place of an operator on floats. Each dequantizes its inputs, runs
// that operator, and quantizes the result.

#include "compiler/numpy/shaping.h"
#include "compiler/onnx/codes.h"
#include "compiler/onnx/operators/quantization.h"

namespace kiln::onnx {
namespace {

/// The input at `place` is followed by its scale and its zero point.
Tensor dequantizedAt(Call& n, int place) {
  const Tensor x = bytesAt(n, place);
  return centred(n, x, place + 2, 1) * spreadOver(n[place + 1], x, 1);
}

Tensor quantizedAt(Call& n, int scalePlace, const Tensor& y, DType otherwise) {
  return roundedToCodes(n, y / n[scalePlace].reshaped({}), scalePlace + 1, otherwise);
}

/// `Add` for `com.microsoft.QLinearAdd`.
std::string_view floatOperatorOf(const Call& n) {
  return n.op().substr(std::string_view("com.microsoft.QLinear").size());
}

template <int operandCount>
Results quantizedOp(Call& n) {
  Operands operands;
  for (int i = 0; i < operandCount; ++i) operands.emplace_back(dequantizedAt(n, 3 * i));
  return quantizedAt(n, 3 * operandCount, n.resultOf(floatOperatorOf(n), operands), n[0].dtype());
}

Results quantizedPoolOp(Call& n) {
  const bool isChannelsLast = n.flag("channels_last");
  const Tensor x = dequantizedAt(n, 0),
               y = n.resultOf(floatOperatorOf(n), {isChannelsLast ? x.withAxisMoved(-1, 1) : x});
  return quantizedAt(n, 3, isChannelsLast ? y.withAxisMoved(1, -1) : y, n[0].dtype());
}

Results quantizedSoftmaxOp(Call& n) {
  return quantizedAt(n, 3, n.resultOf("Softmax", {dequantizedAt(n, 0)}, n.integer("opset")), n[0].dtype());
}

Results quantizedConcatOp(Call& n) {
  Operands parts;
  for (int place = 2; place < n.inputCount(); place += 3) parts.emplace_back(dequantizedAt(n, place));
  return quantizedAt(n, 0, n.resultOf("Concat", parts), n[2].dtype());
}

Results quantizedWhereOp(Call& n) {
  return quantizedAt(n, 7, n.resultOf("Where", {n[0], dequantizedAt(n, 1), dequantizedAt(n, 4)}),
                     n[1].dtype());
}

/// Its weights are transposed. ONNX Runtime also rounds what they multiply to 8 bits, for speed alone.
Results dynamicQuantizeLstmOp(Call& n) {
  constexpr int kFloatInputs = 8;
  Operands inputs;
  for (int place = 0; place < kFloatInputs; ++place) inputs.push_back(n.operand(place));
  for (const int place : {1, 2}) {
    const Tensor codes = n.withRank(place, 3);
    const auto parameter = [&](int offset) {
      return n[kFloatInputs + 2 * (place - 1) + offset].as(DType::F32).reshaped({codes.extent(0), 1, -1});
    };
    inputs[place] = ((codes.as(DType::F32) - parameter(1)) * parameter(0)).transposed({0, 2, 1});
  }
  return n.resultsOf("LSTM", inputs);
}

/// Each column of the matrix is a row of blocks of packed codes, with a scale and a zero point for each
/// block.
Results matMulNBitsOp(Call& n) {
  n.ignore({"accuracy_level"});  // It allows less precision.
  const int64_t inner = n.integer("K"), columns = n.integer("N"), bits = n.integer("bits", 4),
                block = n.integer("block_size");
  if ((bits != 2 && bits != 4 && bits != 8) || std::min({inner, columns, block}) < 1 ||
      block % (8 / bits) != 0)
    throw n.b.error("MatMulNBits needs codes of 2, 4 or 8 bits, in blocks of whole bytes");
  const Size blocks = ir::ceilDiv(inner, block);
  const auto fields = [&](int place, const Shape& shape) {
    return bitFields(bytesAt(n, place).as(DType::U8).reshaped(shape), static_cast<int>(bits)).as(DType::F32);
  };
  Term zero = 1 << (bits - 1);
  if (n.has(3))
    zero = (isFloat(n[3].dtype()) ? n[3] : fields(3, {columns, -1}).part(1, 0, blocks))
               .reshaped({columns, blocks, 1});
  const Tensor weights =
      (fields(1, {columns, blocks, block / (8 / bits)}) - zero) * n[2].reshaped({columns, blocks, 1});
  const Tensor y =
      matmul(n[0], weights.reshaped({columns, blocks * block}).part(1, 0, inner).transposed({1, 0}));
  return n.has(5) ? y + n[5] : y;
}

}  // namespace

Operators quantizedLayerOperators() {
  return {
      {"com.microsoft.DynamicQuantizeLSTM", dynamicQuantizeLstmOp, {}, {1, 2}},
      {"com.microsoft.MatMulNBits", matMulNBitsOp, {}, {1, 3}},
      {"com.microsoft.QLinearAdd", quantizedOp<2>, {}, {0, 3}},
      {"com.microsoft.QLinearAveragePool", quantizedPoolOp, {}, {0}},
      {"com.microsoft.QLinearConcat", quantizedConcatOp, {}, {2, 5}},
      {"com.microsoft.QLinearGlobalAveragePool", quantizedPoolOp, {}, {0}},
      {"com.microsoft.QLinearLeakyRelu", quantizedOp<1>, {}, {0}},
      {"com.microsoft.QLinearMul", quantizedOp<2>, {}, {0, 3}},
      {"com.microsoft.QLinearSigmoid", quantizedOp<1>, {}, {0}},
      {"com.microsoft.QLinearSoftmax", quantizedSoftmaxOp, {}, {0}},
      {"com.microsoft.QLinearWhere", quantizedWhereOp, {}, {1, 4}},
  };
}

}  // namespace kiln::onnx
