#pragma once

#include "compiler/ir/module.h"
#include "compiler/onnx/model.h"

namespace kiln::onnx {

struct Param {
  const Initializer* initializer;
  ir::StoredTensor tensor;  // It shares the initializer's elements.
};

/// The main graph's float initializers, and as states its quantized ones, in order. Those that exporters use
/// for the numbers in formulas are left out, since training must not change them: scalars, and whatever
/// decides a shape.
std::vector<Param> paramsOf(const Model& model);

}  // namespace kiln::onnx
