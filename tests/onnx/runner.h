#pragma once

#include <gmock/gmock.h>

#include "compiler/driver/compile.h"
#include "compiler/interpreter/evaluate.h"

namespace kiln::onnx {

using interpreter::Literals;

/// Each calls a model's first entry. A fault in the model is a Diagnostic, and a failed call a runtime_error.
using Runner = Literals (*)(const ModelSource&, const CompileOptions&, const Literals& arguments);
Literals runInterpreted(const ModelSource& source, const CompileOptions& options, const Literals& arguments);
Literals runCompiled(const ModelSource& source, const CompileOptions& options, const Literals& arguments);

ir::Literal tensorOf(ir::DType dtype, std::vector<int64_t> shape, const std::vector<double>& elements);
inline ir::Literal floats(std::vector<int64_t> shape, const std::vector<double>& elements) {
  return tensorOf(ir::DType::F32, std::move(shape), elements);
}
inline ir::Literal integers(std::vector<int64_t> shape, const std::vector<double>& elements) {
  return tensorOf(ir::DType::I64, std::move(shape), elements);
}
/// 0, 1, 2, … as f32.
ir::Literal counting(std::vector<int64_t> shape);

/// Equal types, equal integers, and floats within a relative 1e-3, or 2^-6 for bf16, as in ONNX's own tests.
testing::AssertionResult areClose(const Literals& found, const Literals& wanted);

/// Of a graph in ONNX's text format.
ModelSource modelOf(int opset, const std::string& graph);
/// On the interpreter, and as a built library.
void expectResults(const ModelSource& model, const Literals& arguments, const Literals& wanted,
                   const CompileOptions& options = {});

/// The message of the Diagnostic that the model gives, or "".
std::string refusalOf(const ModelSource& source);

}  // namespace kiln::onnx
