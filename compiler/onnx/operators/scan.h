#pragma once

#include <functional>

#include "compiler/onnx/tensor.h"

namespace kiln::onnx {

/// What one step gives, or the whole loop, whose outputs are the steps' on a new first axis.
struct Scanned {
  Arrays carries;
  Arrays outputs;
  std::optional<Array> proceed;  // Where this is false, the step is the last.
};

using Step = std::function<Scanned(const Tensor& index, const Arrays& carries, const Arrays& elements)>;

/// A run-time loop along the first axes of `sequences`.
Scanned scan(numpy::Builder& b, const Size& length, const Arrays& carries, const Arrays& sequences,
             const Step& step, bool reverse = false);

}  // namespace kiln::onnx
