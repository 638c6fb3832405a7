#pragma once

#include "compiler/schedule/lowering/emitter.h"

namespace kiln::schedule {

/// Applies the guards of a `Matmul` that has just been lowered as a plain product.
void guardProduct(Emitter& emitter, const ir::Node& product);

}  // namespace kiln::schedule
