#include "compiler/onnx/codes.h"

#include "compiler/numpy/shaping.h"

namespace kiln::onnx {

Tensor bitFields(const Tensor& bytes, int bits) {
  if (bits == 8) return bytes;
  Arrays fields;
  for (int low = 0; low < 8; low += bits)
    fields.push_back(map(Op::FloorDiv, bytes, 1 << low) & ((1 << bits) - 1));
  Shape shape = bytes.shape();
  shape.back() = shape.back() * (8 / bits);
  return bytes.with(stack(bytes.builder(), fields, bytes.rank())).reshaped(shape);
}

Tensor unpacked(const Tensor& bytes, const Constant& constant) {
  const CodeType type = codeTypeOf(constant.elementType).value();
  const Shape shape(constant.packed->shape.begin(), constant.packed->shape.end());
  const auto byte = [&](int place) {
    return bytes.reshaped({elementCount(shape), 2}).at(place, 1).as(DType::I32);
  };
  Tensor codes =
      type.bits == 16 ? byte(0) + 256 * byte(1) : bitFields(bytes, type.bits).part(0, 0, elementCount(shape));
  codes = codes.as(dtypeHolding(type));
  if (type.isSigned) codes = map(Op::BitXor, codes, -type.lowest()) + type.lowest();
  return codes.reshaped(shape);
}

DType dtypeHolding(const CodeType& type) {
  return type.bits > 8 ? DType::I32 : type.isSigned ? DType::I8 : DType::U8;
}

}  // namespace kiln::onnx
