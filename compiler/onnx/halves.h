#pragma once

#include <map>

#include "compiler/onnx/operand.h"

namespace kiln::onnx {

/// Runs operators on half floats as ONNX Runtime does on a CPU: in f32, and without rounding from one node to
/// the next. Each result is still cast to its declared type, but a node that computes reads it from before
/// the cast, which is then dead.
class Halves {
 public:
  explicit Halves(numpy::Builder& b) : b_(b) {}

  /// Replaces the halves among an operator's inputs by f32, unless it takes them as they are. Tells whether
  /// any was replaced.
  bool widen(std::string_view op, Operands& inputs);
  /// Gives an f32 its declared type, if that is a half.
  Array narrow(const Array& result, DType declared);

 private:
  numpy::Builder& b_;
  std::map<const ir::Value*, Array> unrounded_;
};

}  // namespace kiln::onnx
