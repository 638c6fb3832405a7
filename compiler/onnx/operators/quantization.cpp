#include "compiler/onnx/operators/quantization.h"

#include <algorithm>

#include "compiler/ir/walk.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/codes.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

/// Which elements share a scale and a zero point: all, those at one place along an axis, or a block along it.
class Granularity {
 public:
  Granularity(Tensor x, int64_t axis, int64_t block) : x_(std::move(x)), axis_(axis), block_(block) {
    if (block < 0) throw x_.builder().error("`block_size` cannot be {}", block);
  }
  Granularity(Call& n, Tensor x)
      : Granularity(std::move(x), n.integer("axis", 1), n.integer("block_size", 0)) {}

  int axis() const { return normalizeAxis(x_.builder(), x_.rank() == 1 ? 0 : axis_, x_.rank()); }
  bool hasBlocks() const { return block_ > 0; }

  Tensor spread(const Tensor& parameter) const {
    numpy::Builder& b = x_.builder();
    if (elementCount(parameter.shape()) == 1) return parameter.reshaped({});
    const int axis = this->axis();
    if (block_ == 0) return parameter.fitted({x_.extent(axis)}).alignedWith(x_, axis);
    Shape blocks = x_.shape();
    blocks[axis] = ceilDiv(blocks[axis], block_);
    return x_.with(repeat(b, parameter.fitted(blocks), block_, axis)).part(axis, 0, x_.extent(axis));
  }

 private:
  Tensor x_;
  int64_t axis_;
  int64_t block_;
};

Results quantizeLinearOp(Call& n) {
  n.ignore({"saturate",
            "precision"});  // The first concerns 8-bit floats, and the division is never narrower than f32.
  const Tensor x = n[0].as(DType::F32);
  const Granularity granularity(n, x);
  int64_t elementType = n.integer("output_dtype", 0);
  if (const Operand zero = n.operand(2); n.has(2)) {
    const int64_t given =
        std::holds_alternative<Codes>(zero) ? std::get<Codes>(zero).elementType : elementTypeOf(n[2].dtype());
    if (elementType != 0 && elementType != given)
      throw n.b.error("`output_dtype` is not the type of the zero point");
    elementType = given;
  }
  const std::optional<CodeType> type = codeTypeOf(elementType == 0 ? elementTypeOf(DType::U8) : elementType);
  if (!type) throw n.b.error("Kiln cannot quantize to {}", nameOfElementType(elementType));
  Tensor codes = map(Op::Round, x / granularity.spread(n[1].as(DType::F32)));
  if (const std::optional<Tensor> zero = zeroPointAt(n, 2))
    codes = codes + granularity.spread(zero->as(DType::F32));
  const Array result = saturated(codes, type->lowest(), type->highest(), dtypeHolding(*type));
  return {type->bits == 8 ? Operand(result) : Codes{result, elementType}};
}

Results dequantizeLinearOp(Call& n) {
  const Tensor codes = codesAt(n, 0), x = codes.as(DType::F32), scale = n[1].as(DType::F32);
  const std::optional<Tensor> zero = zeroPointAt(n, 2);
  const Granularity granularity(n, x);
  const Tensor y = (zero ? x - granularity.spread(zero->as(DType::F32)) : x) * granularity.spread(scale);
  const bool isSingle = elementCount(scale.shape()) == 1 && (!zero || elementCount(zero->shape()) == 1);
  if (bytesOf(codes.dtype()) == 1 && (!zero || zero->dtype() == codes.dtype()) &&
      (isSingle || !granularity.hasBlocks()))
    n.translation.dequantizations.emplace(
        y.value(),
        Dequantization{codes, scale, zero, isSingle ? std::nullopt : std::optional(granularity.axis())});
  return n.integer("output_dtype", 0) == 0 ? y : n.declareOutput(0, y, n.dtype("output_dtype", DType::F32));
}

/// It gathers before it dequantizes. A table of uint8 may hold narrower codes along its last axis.
Results gatherBlockQuantizedOp(Call& n) {
  const Tensor table = codesAt(n, 0), indices = n[1];
  const int axis = normalizeAxis(n.b, n.integer("gather_axis", 0), table.rank());
  const int blocked = normalizeAxis(n.b, n.integer("quantize_axis", 1), table.rank());
  const int64_t block = n.integer("block_size", 128);
  const int bits = fieldWidthOf(n);
  const bool holdsFields = std::holds_alternative<Array>(n.operand(0));
  if (axis == blocked || block < 1)
    throw n.b.error("GatherBlockQuantized needs blocks, along another axis than it gathers");
  if (holdsFields && (table.dtype() != DType::U8 || axis == table.rank() - 1))
    throw n.b.error("a table of bytes must be uint8, and cannot be gathered along its last axis");
  const auto rows = [&](int place) {
    const Operand operand = n.operand(place);
    const auto* codes = std::get_if<Codes>(&operand);
    return (codes ? gatherCodes(*codes, indices, axis) : bitFields(bytesAt(n, place).at(indices, axis), bits))
        .as(DType::F32);
  };
  const Tensor x = rows(0), scale = n.withRank(2, table.rank()).at(indices, axis);
  const Granularity granularity(x, blocked < axis ? blocked : blocked + indices.rank() - 1, block);
  const Term zero = n.has(3)      ? Term(granularity.spread(rows(3).part(-1, 0, scale.extent(-1))))
                    : holdsFields ? 1 << (bits - 1)
                                  : 0;
  return (x - zero) * granularity.spread(scale);
}

Results dynamicQuantizeLinearOp(Call& n) {
  const auto [codes, scale, zero] = quantizedByRange(n[0]);
  return {codes, scale, zero};
}

}  // namespace

Tensor codesAt(Call& n, int place) {
  const Operand operand = n.operand(place);
  if (const auto* codes = std::get_if<Codes>(&operand)) return n(codes->values);
  if (!isInteger(n[place].dtype()))
    throw n.b.error("quantized values are integers, but these are {}", n[place].str());
  return n[place];
}

Tensor bytesAt(Call& n, int place) {
  Tensor x = n[place];
  if (x.dtype() != DType::U8 && x.dtype() != DType::I8)
    throw n.b.error("{} takes uint8 or int8, but is given {}", n.op(), x.str());
  return x;
}

std::optional<Tensor> zeroPointAt(Call& n, int place) {
  if (!n.has(place)) return std::nullopt;
  const Tensor zero = codesAt(n, place);
  const ir::Node* written = ir::behindViews(zero.value())->producerIf(Op::Constant);
  const std::optional<ir::Literal> known = written ? written->get<ir::Literal>() : n.b.constantOf(zero);
  return known && isAllZeros(*known) ? std::nullopt : std::optional(zero);
}

int fieldWidthOf(Call& n) {
  const int64_t bits = n.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw n.b.error("`bits` must be 2, 4 or 8, not {}", bits);
  return static_cast<int>(bits);
}

Tensor spreadOver(const Tensor& parameter, const Tensor& x, int axis) {
  if (elementCount(parameter.shape()) == 1) return parameter.reshaped({});
  return parameter.rank() == 1 ? parameter.alignedWith(x, axis) : parameter;
}

Tensor roundedToCodes(Call& n, const Tensor& steps, int zeroPlace, DType otherwise) {
  const std::optional<Tensor> zero = zeroPointAt(n, zeroPlace);
  const Tensor whole = map(Op::Round, steps);
  return saturated(zero ? whole + spreadOver(zero->as(DType::F32), steps, -2) : whole,
                   n.has(zeroPlace) ? bytesAt(n, zeroPlace).dtype() : otherwise);
}

Quantized quantizedByRange(const Tensor& x) {
  constexpr double kSteps = 255;
  const Tensor fixed = x.with(stopGradient(x.builder(), x)).as(DType::F32);
  const auto extreme = [&](ir::Combiner combiner) {
    return x.rank() == 0
               ? fixed
               : x.with(Array(x.builder().reduce(fixed.value(), combiner, ir::axisRange(0, x.rank()))));
  };
  const Tensor low = map(Op::Minimum, extreme(ir::Combiner::Min), 0),
               high = map(Op::Maximum, extreme(ir::Combiner::Max), 0);
  const Tensor scale = where(equal(low, high), 1, (high - low) / kSteps);
  const Tensor zero = map(Op::Round, clamp(-low / scale, 0, kSteps));
  return {saturated(map(Op::Round, fixed / scale) + zero, DType::U8), scale, zero.as(DType::U8)};
}

Operators quantizationOperators() {
  return {
      {"DequantizeLinear", dequantizeLinearOp, {}, {0}},
      {"DynamicQuantizeLinear", dynamicQuantizeLinearOp},
      {"QuantizeLinear", quantizeLinearOp},
      {"com.microsoft.DequantizeLinear", dequantizeLinearOp, {}, {0}},
      {"com.microsoft.GatherBlockQuantized", gatherBlockQuantizedOp, {}, {0, 3}},
      {"com.microsoft.QuantizeLinear", quantizeLinearOp},
  };
}

}  // namespace kiln::onnx
