#pragma once

#include "compiler/onnx/model.h"

namespace kiln::onnx {

/// Moves each node before the first that reads it, and otherwise keeps the order. ONNX asks for sorted nodes,
/// but ONNX Runtime does not, and its converter to float16 leaves its casts at the end.
std::vector<Node> sortedTopologically(std::vector<Node> nodes);

}  // namespace kiln::onnx
