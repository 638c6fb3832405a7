#pragma once

#include "compiler/onnx/model.h"
#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

/// The fields of 2, 4 or 8 bits that the bytes along the last axis hold, the lowest first.
Tensor bitFields(const Tensor& bytes, int bits);

/// The integers that a packed constant holds, from a tensor of its bytes.
Tensor unpacked(const Tensor& bytes, const Constant& constant);

/// The narrowest dtype that holds all the codes of a type.
DType dtypeHolding(const CodeType& type);

}  // namespace kiln::onnx
