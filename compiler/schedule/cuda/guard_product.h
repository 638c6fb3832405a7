#pragma once

#include "compiler/schedule/cuda/cuda_emitter.h"

namespace kiln::schedule {

/// Applies the guards of a `Matmul` that has just been lowered as a plain product.
void guardProduct(CudaEmitter& emitter, const ir::Node& product);

}  // namespace kiln::schedule
