#pragma once

#include "compiler/numpy/shaping.h"
#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

using Paddings = std::vector<numpy::Padding>;

/// A negative width cuts elements off.
Tensor padOrCrop(Tensor x, const Paddings& widths, const Term& value);

/// Parts of these lengths, which must cover the axis.
Arrays splitInto(const Tensor& x, int axis, const Shape& lengths);

/// A matrix of the axes before `axis`, by the rest.
Tensor flattened(const Tensor& x, int axis);

}  // namespace kiln::onnx
