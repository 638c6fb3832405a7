// What ONNX Runtime's quantizer writes in place of an operator on floats. Each dequantizes its inputs, runs
// that operator, and quantizes the result.

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/making.h"
#include "compiler/onnx/codes.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/shaping.h"
#include "compiler/onnx/operators/sliding.h"

namespace kiln::onnx {
namespace {

/// The input at `place` is followed by its scale and its zero point.
Tensor dequantizedAt(Call& n, int place) {
  const Tensor x = bytesAt(n, place).as(DType::F32);
  const std::optional<Tensor> zero = zeroPointAt(n, place + 2);
  return (zero ? x - zero->as(DType::F32).reshaped({}) : x) * n[place + 1].reshaped({});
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
  const Tensor given = dequantizedAt(n, 0), x = isChannelsLast ? given.withAxisMoved(-1, 1) : given;
  Tensor y = n.resultOf(floatOperatorOf(n), {x});
  if (n.flag("count_include_pad")) {
    // Unlike the operator on floats, this one then counts what `ceil_mode` adds too.
    Windows w(n, spaceAxesOf(x), std::nullopt);
    w.applyAutomaticPadding();
    y = poolMeans(x, w, w.overhang());
  }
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

/// `x` times a matrix, each of whose columns is a row of blocks in the `parts`: the packed codes, the scales
/// and the zero points.
Tensor timesBlocks(const Tensor& x, const Arrays& parts, int bits) {
  const Tensor codes = bitFields(x.with(parts[0]), bits).as(DType::F32);
  const Tensor weights = (codes - x.with(parts[2]).withNewAxis(2)) * x.with(parts[1]).withNewAxis(2);
  return matmul(x, flattened(weights, 1).part(1, 0, x.extent(-1)).transposed({1, 0}));
}

/// A loop takes a panel of columns at a time, so that the dequantized matrix is never stored whole.
Tensor timesBlocksByPanels(const Tensor& x, const Arrays& parts, int bits) {
  constexpr int64_t kPanelColumns = 64;
  numpy::Builder& b = x.builder();
  const int64_t columns = parts[0].shape().front().constantTerm(), panels = columns / kPanelColumns,
                covered = panels * kPanelColumns;
  if (panels < 2) return timesBlocks(x, parts, bits);
  Arrays stacks, rest;
  for (const Array& part : parts) {
    Shape shape = part.shape();
    shape.front() = kPanelColumns;
    stacks.push_back(x.with(part).part(0, 0, covered).reshaped(withLeading(panels, shape)));
    rest.push_back(x.with(part).part(0, covered, columns - covered));
  }
  const auto step = [&](const Array&, const Arrays&, const Arrays& panel) {
    return numpy::Scanned{{}, {timesBlocks(x, panel, bits)}};
  };
  Shape shape = x.shape();
  shape.back() = covered;
  const Tensor most =
      x.with(scan(b, panels, {}, stacks, step).outputs[0]).withAxisMoved(0, -2).reshaped(shape);
  return covered == columns ? most : x.with(concatenate(b, {most, timesBlocks(x, rest, bits)}, x.rank() - 1));
}

Results matMulNBitsOp(Call& n) {
  n.ignore({"accuracy_level"});  // It allows less precision.
  const int64_t inner = n.integer("K"), columns = n.integer("N"), block = n.integer("block_size");
  const int bits = fieldWidthOf(n), perByte = 8 / bits;
  if (std::min({inner, columns, block}) < 1 || block % perByte != 0)
    throw n.b.error("MatMulNBits needs a matrix that is not empty, in blocks of whole bytes");
  const Shape blocks{columns, ir::ceilDiv(inner, block)};
  const auto bytes = [&](int place) { return bytesAt(n, place).as(DType::U8); };
  const Array zero =
      !n.has(3) ? full(n.b, blocks, n(Array::ofSize(1 << (bits - 1))).as(DType::F32))
      : isFloat(n[3].dtype())
          ? n[3].reshaped(blocks)
          : bitFields(bytes(3).reshaped({columns, -1}), bits).part(1, 0, blocks[1]).as(DType::F32);
  Shape shape = n.withLeastRank(0, 1).shape();
  shape.back() = inner;
  const Tensor y = timesBlocksByPanels(
      n[0].fitted(shape),
      {bytes(1).reshaped({columns, blocks[1], block / perByte}), n[2].reshaped(blocks), zero}, bits);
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
