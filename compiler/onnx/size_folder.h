#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::onnx {

/// The elements of a short tensor of whole numbers, if they depend on constants and dims alone.
///
/// Exporters compute shapes with ordinary operators, which are translated like any others. This reads the
/// sizes back out of the IR that they made, which is then dead code.
std::optional<ir::Shape> foldSizes(numpy::Builder& b, const numpy::Array& x);

}  // namespace kiln::onnx
