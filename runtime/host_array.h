#pragma once

#include "runtime/files/encoding.h"

namespace kiln::runtime {

/// A dense row-major array in the caller's memory. It converts by the same rule as one in a file.
struct HostArray {
  std::string_view name;  ///< What messages call it.
  const void* data;
  Encoding encoding;
  Shape shape;

  Tensor copy(DType dtype) &&;
  /// Borrows the elements if they can be used as they are, and copies them otherwise.
  Tensor view(DType dtype) &&;
};

/// NumPy has no bf16, so its arrays and files get such a tensor as f32, which holds it exactly.
Tensor forNumpy(Tensor tensor);

}  // namespace kiln::runtime
