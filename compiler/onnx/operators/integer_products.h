#pragma once

#include "compiler/onnx/call.h"

/// Where both factors come straight from `DequantizeLinear`, their codes can be multiplied instead, and the
/// result scaled. These give nothing for other factors.
namespace kiln::onnx {

/// `x @ y`, or with the two axes of either swapped.
std::optional<Tensor> productOfCodes(Call& n, const Tensor& x, const Tensor& y, bool swapsX = false,
                                     bool swapsY = false);
/// Without the bias.
std::optional<Tensor> convolutionOfCodes(Call& n, const Tensor& x, const Tensor& filter);

}  // namespace kiln::onnx
