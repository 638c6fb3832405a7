#include "compiler/onnx/codes.h"

#include "compiler/numpy/shaping.h"

namespace kiln::onnx {
namespace {

/// The codes that the bytes along the last axis hold.
Tensor codesIn(const Tensor& bytes, const CodeType& type) {
  const auto everyOther = [&](int first) {
    return bytes.at(numpy::Slice{minimum(bytes.extent(-1), first), {}, 2}, -1).as(DType::I32);
  };
  const Tensor codes = (type.bits == 16 ? everyOther(0) + 256 * everyOther(1) : bitFields(bytes, type.bits))
                           .as(dtypeHolding(type));
  return type.isSigned ? map(Op::BitXor, codes, -type.lowest()) + type.lowest() : codes;
}

}  // namespace

Tensor bitFields(const Tensor& bytes, int bits) {
  if (bits == 8) return bytes;
  Arrays fields;
  for (int low = 0; low < 8; low += bits)
    fields.push_back(map(Op::FloorDiv, bytes, 1 << low) & ((1 << bits) - 1));
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return bytes.with(stack(bytes.builder(), fields, bytes.rank())).reshaped(shape);
}

Codes unpacked(const Tensor& bytes, const Constant& constant) {
  const Shape shape(constant.packed->shape.begin(), constant.packed->shape.end());
  const Tensor codes = codesIn(bytes, codeTypeOf(constant.elementType).value());
  return {codes.part(0, 0, elementCount(shape)).reshaped(shape), constant.elementType, bytes};
}

Tensor gatherCodes(const Codes& codes, const Tensor& indices, int axis) {
  const CodeType type = codeTypeOf(codes.elementType).value();
  Shape shape = codes.values.shape();
  const std::optional<Size> rowBytes = exactQuotient(shape.back() * type.bits, 8);
  if (!codes.bytes || !rowBytes || axis == codes.values.rank() - 1)
    return indices.with(codes.values).at(indices, axis);
  shape.back() = *rowBytes;
  return codesIn(indices.with(*codes.bytes).reshaped(shape).at(indices, axis), type);
}

DType dtypeHolding(const CodeType& type) {
  return type.bits > 8 ? DType::I32 : type.isSigned ? DType::I8 : DType::U8;
}

}  // namespace kiln::onnx
