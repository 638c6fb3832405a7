#pragma once

#include "compiler/ir/module.h"
#include "compiler/onnx/model.h"

namespace kiln::onnx {

/// By name, the text of a value that an input always has: `3` or `[2, -1]`.
using FixedInputs = std::map<std::string, std::string>;
using FixedDims = std::map<std::string, int64_t>;

/// A module whose one entry, `forward`, is the model.
ir::Module moduleOf(const Model& model, const FixedInputs& fixedInputs, const FixedDims& fixedDims);

/// Throws unless the input is a tensor of a dtype that Kiln has.
void requireSupported(const Input& input, Span at);

}  // namespace kiln::onnx
