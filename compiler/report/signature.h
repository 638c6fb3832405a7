#pragma once

#include <string>

#include "compiler/ir/module.h"

namespace kiln::report {

/// As in Kiln source: `train(xs: f32[T, B], lr: f32 = 0.001) -> (loss: f32)`.
std::string signatureOf(const ir::Function& function);

}  // namespace kiln::report
