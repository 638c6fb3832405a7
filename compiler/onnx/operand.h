#pragma once

#include <variant>

#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

/// An input that a node leaves out, or an optional that is empty. One that is not empty is its element.
struct Absent {};

/// It exists only while compiling, so its length is a constant and its items may differ in shape.
struct Sequence {
  Arrays items;
};

/// Quantized values of a type that is no dtype, such as int4, in a wider one. They can only be moved, cast
/// and dequantized.
struct Codes {
  Array values;
  int64_t elementType;
  std::optional<Array> bytes = {};  // The vector that they were unpacked from, if any.
};

/// What passes between nodes.
using Operand = std::variant<Absent, Array, Sequence, Codes>;
using Operands = std::vector<Operand>;

/// For messages: `f32[2]`, or `a sequence`.
std::string describe(const Operand& operand);

/// Replaces codes by their values, and gives their type.
std::optional<int64_t> unwrapCodes(Operands& operands);

/// Throws a Diagnostic, which says that `what` must be tensors, unless they are.
Arrays requireTensors(const numpy::Builder& b, const Operands& operands, std::string_view what);

}  // namespace kiln::onnx
