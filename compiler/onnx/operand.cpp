#include "compiler/onnx/operand.h"

#include "compiler/onnx/model.h"

namespace kiln::onnx {

std::string describe(const Operand& operand) {
  if (const auto* array = std::get_if<Array>(&operand)) return array->str();
  if (const auto* codes = std::get_if<Codes>(&operand))
    return nameOfElementType(codes->elementType) + ", which Kiln can only cast or dequantize";
  return std::holds_alternative<Sequence>(operand) ? "a sequence" : "empty";
}

std::optional<int64_t> unwrapCodes(Operands& operands) {
  std::optional<int64_t> elementType;
  for (Operand& operand : operands) {
    const auto* codes = std::get_if<Codes>(&operand);
    if (!codes) continue;
    elementType = codes->elementType;
    operand = Array(codes->values);
  }
  return elementType;
}

Arrays requireTensors(const numpy::Builder& b, const Operands& operands, std::string_view what) {
  Arrays arrays;
  for (const Operand& operand : operands) {
    const auto* array = std::get_if<Array>(&operand);
    if (!array) throw b.error("{} must be tensors, but one is {}", what, describe(operand));
    arrays.push_back(*array);
  }
  return arrays;
}

}  // namespace kiln::onnx
