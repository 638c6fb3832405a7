// Products and convolutions of 8-bit codes, which are summed exactly in i32.

#include "compiler/onnx/operators/integer_products.h"

#include "compiler/numpy/making.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/operators/window_geometry.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

/// Up to so many products of two differences of codes, an i32 holds their sum, or an f32 does exactly.
constexpr int64_t kMaxIntegerTerms = 1 << 15;
constexpr int64_t kMaxFloatTerms = 1 << 8;

struct Factor {
  Tensor codes;
  std::optional<Tensor> zero;  // One, or one for each row of the left factor or column of the right.
};

Factor factorAt(Call& n, int place, int zeroPlace) { return {bytesAt(n, place), zeroPointAt(n, zeroPlace)}; }

/// `narrow-operands` multiplies the codes as they are, and takes the zero points out afterwards.
Tensor integerProduct(Call& n, const Factor& left, const Factor& right) {
  const auto centred = [&](const Factor& factor, int axis) {
    const Tensor x = factor.codes.as(DType::I32);
    return factor.zero ? x - spreadOver(factor.zero->as(DType::I32), x, axis) : x;
  };
  return n.resultOf("MatMul", {centred(left, -2), centred(right, -1)});
}

Tensor scaledProduct(const Tensor& product, const Tensor& leftScale, const Tensor& rightScale) {
  return product.as(DType::F32) * (spreadOver(leftScale, product, -2) * spreadOver(rightScale, product, -1));
}

Results matMulIntegerOp(Call& n) { return integerProduct(n, factorAt(n, 0, 2), factorAt(n, 1, 3)); }

Results matMulIntegerToFloatOp(Call& n) {
  const Tensor y = scaledProduct(integerProduct(n, factorAt(n, 0, 4), factorAt(n, 1, 5)), n[2], n[3]);
  return n.has(6) ? y + n[6] : y;
}

Results dynamicQuantizeMatMulOp(Call& n) {
  const Quantized x = quantizedByRange(n[0]);
  const Tensor y = scaledProduct(integerProduct(n, {x.codes, x.zero}, factorAt(n, 1, 3)), x.scale, n[2]);
  return n.has(4) ? y + n[4] : y;
}

Results qLinearMatMulOp(Call& n) {
  const Tensor product = integerProduct(n, factorAt(n, 0, 2), factorAt(n, 3, 5));
  const Tensor ratio =
      spreadOver(n[1], product, -2) * spreadOver(n[4], product, -1) / spreadOver(n[6], product, -2);
  return roundedToCodes(n, product.as(DType::F32) * ratio, 7, n[0].dtype());
}

/// Without a scale for the result, it gives floats.
Results qGemmOp(Call& n) {
  const auto oriented = [&](int place, std::string_view flag) {
    Factor factor = factorAt(n, place, place + 2);
    if (n.withRank(place, 2); n.flag(flag)) factor.codes = factor.codes.transposed({1, 0});
    return factor;
  };
  Tensor product = integerProduct(n, oriented(0, "transA"), oriented(3, "transB"));
  if (n.has(6)) product = product + n.broadcastInput(6, product);
  const Tensor scale = n.number("alpha", 1) * n[1].reshaped({}) * spreadOver(n[4], product, -1);
  if (!n.has(7)) return product.as(DType::F32) * scale;
  return roundedToCodes(n, product.as(DType::F32) * (scale / n[7].reshaped({})), 8, n[0].dtype());
}

/// The elements of all windows, [batch, channel and element, window]. The padding is `zero`.
Tensor unfolded(const Tensor& image, const Windows& w, const Term& zero) {
  const Shape output = w.output();
  numpy::Builder& b = image.builder();
  Shape shape = imageShape(image.extent(0), image.extent(1), w.kernel);
  shape.insert(shape.end(), output.begin(), output.end());
  numpy::checkRank(b, shape.size());
  const auto along = [&](int axis) { return image.with(numpy::positions(b, shape, axis)); };
  ir::Values operands = {padSpace(image, w.widths, zero).value(), along(0).value(), along(1).value()};
  for (int axis = 0; axis < w.rank(); ++axis) {
    const Tensor element = along(2 + axis), window = along(2 + w.rank() + axis);
    operands.push_back((element * w.sliding.dilation[axis] + window * w.sliding.strides[axis]).value());
  }
  return image.with(
      Array(b.reshape(b.add(Op::Gather, std::move(operands)),
                      {image.extent(0), image.extent(1) * elementCount(w.kernel), elementCount(output)})));
}

Tensor lessZeroPoint(const Factor& x, int axis) {
  const Tensor real = x.codes.as(DType::F32);
  return x.zero ? real - spreadOver(x.zero->as(DType::F32), real, axis) : real;
}

/// A product of the filters with the unfolded image, since a float convolution would round long sums. A
/// depthwise one has short sums, and no product to speak of. The whole numbers that it gives are i32 or f32.
Tensor integerConvolution(Call& n, const Factor& image, const Factor& filter) {
  const Tensor& weights = filter.codes;
  if (weights.rank() != image.codes.rank() || weights.rank() < 3)
    throw n.b.error("{} cannot be convolved with {}", image.codes.str(), weights.str());
  if (weights.extent(1) == 1 && ir::hasAtMost(spaceAxesOf(weights), kMaxFloatTerms))
    return n.resultOf("Conv", {lessZeroPoint(image, 1), lessZeroPoint(filter, 0)});
  Windows w(n, spaceAxesOf(weights));
  w.applyAutomaticPadding();
  const int64_t groups = n.integer("group", 1);
  if (groups < 1) throw n.b.error("`group` must be at least 1, but is {}", groups);
  const Size batch = image.codes.extent(0), filters = floorDiv(weights.extent(0), groups),
             inner = weights.extent(1) * elementCount(w.kernel);
  const Tensor x =
      image.codes.fitted(imageShape(batch, weights.extent(1) * groups, spaceAxesOf(image.codes)));
  const std::optional<Tensor> zero = image.zero ? std::optional(image.zero->reshaped({})) : std::nullopt;
  const Tensor columns =
      unfolded(x, w, zero ? Term(*zero) : 0).reshaped({batch, groups, inner, elementCount(w.output())});
  Factor rows{weights.reshaped({groups, filters, inner}), filter.zero};
  if (rows.zero && elementCount(rows.zero->shape()) != 1)
    rows.zero = rows.zero->reshaped({groups, filters, 1});
  return integerProduct(n, rows, {columns, zero}).reshaped(imageShape(batch, weights.extent(0), w.output()));
}

Results convIntegerOp(Call& n) {
  return integerConvolution(n, factorAt(n, 0, 2), factorAt(n, 1, 3)).as(DType::I32);
}

Results qLinearConvOp(Call& n) {
  Tensor sums = integerConvolution(n, factorAt(n, 0, 2), factorAt(n, 3, 5));
  if (n.has(8)) sums = sums + n[8].as(sums.dtype()).alignedWith(sums, 1);
  return roundedToCodes(
      n, sums.as(DType::F32) * (n[1].reshaped({}) * spreadOver(n[4], sums, 1) / n[6].reshaped({})), 7,
      n[0].dtype());
}

/// How `x` was made, if its scale is the same along every axis but `free`.
const Dequantization* dequantizationOf(Call& n, const Tensor& x, std::optional<int> free) {
  const auto found = n.translation.dequantizations.find(x.value());
  if (found == n.translation.dequantizations.end()) return nullptr;
  return !found->second.axis || found->second.axis == free ? &found->second : nullptr;
}

}  // namespace

std::optional<Tensor> productOfCodes(Call& n, const Tensor& x, const Tensor& y, bool swapsX, bool swapsY) {
  if (x.rank() < 2 || y.rank() < 2) return std::nullopt;
  const Dequantization *left = dequantizationOf(n, x, {}),
                       *right = dequantizationOf(n, y, y.rank() - (swapsY ? 2 : 1));
  if (!left || !right || !ir::hasAtMost({x.extent(swapsX ? -2 : -1)}, kMaxIntegerTerms)) return std::nullopt;
  const auto factor = [](const Dequantization& made, bool swaps) {
    return Factor{swaps ? made.codes.withAxisMoved(-1, -2) : made.codes, made.zero};
  };
  return scaledProduct(integerProduct(n, factor(*left, swapsX), factor(*right, swapsY)), left->scale,
                       right->scale);
}

std::optional<Tensor> convolutionOfCodes(Call& n, const Tensor& x, const Tensor& filter) {
  const Dequantization *image = dequantizationOf(n, x, {}), *weights = dequantizationOf(n, filter, 0);
  if (!image || !weights || x.rank() - 2 > kMaxPrimitiveAxes ||
      !ir::hasAtMost({filter.shape().begin() + 1, filter.shape().end()}, kMaxIntegerTerms))
    return std::nullopt;
  const Tensor sums =
      integerConvolution(n, {image->codes, image->zero}, {weights->codes, weights->zero}).as(DType::F32);
  return sums * (image->scale.reshaped({}) * spreadOver(weights->scale, sums, 1));
}

Operators integerProductOperators() {
  return {
      {"ConvInteger", convIntegerOp, {}, {0, 1}},
      {"MatMulInteger", matMulIntegerOp, {}, {0, 1}},
      {"QLinearConv", qLinearConvOp, {}, {0, 3, 8}},
      {"QLinearMatMul", qLinearMatMulOp, {}, {0, 3}},
      {"com.microsoft.DynamicQuantizeMatMul", dynamicQuantizeMatMulOp, {}, {1}},
      {"com.microsoft.MatMulIntegerToFloat", matMulIntegerToFloatOp, {}, {0, 1}},
      {"com.microsoft.QGemm", qGemmOp, {}, {0, 3, 6}},
  };
}

}  // namespace kiln::onnx
