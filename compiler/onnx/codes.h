#pragma once

#include "compiler/onnx/model.h"
#include "compiler/onnx/operand.h"

namespace kiln::onnx {

/// How floats were made from codes of 8 bits.
struct Dequantization {
  Tensor codes;
  Tensor scale;
  std::optional<Tensor> zero;
  std::optional<int> axis;  // That which those two lie along, unless they are single.
};

/// The fields of 2, 4 or 8 bits that the bytes along the last axis hold, the lowest first.
Tensor bitFields(const Tensor& bytes, int bits);

/// A packed constant, from a tensor of its bytes.
Codes unpacked(const Tensor& bytes, const Constant& constant);

/// Where it can, it gathers bytes, and so unpacks only what it takes.
Tensor gatherCodes(const Codes& codes, const Tensor& indices, int axis);

/// The narrowest dtype that holds all the codes of a type.
DType dtypeHolding(const CodeType& type);

}  // namespace kiln::onnx
