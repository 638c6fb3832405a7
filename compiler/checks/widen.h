#pragma once

#include "compiler/ir/module.h"

namespace kiln::checks {

/// Makes a function compute in f64 wherever it computed in f32. Its parameters keep their types; its results
/// do not, so the caller must replace them.
void widenFloats(ir::Function& function);

}  // namespace kiln::checks
