#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Gives a value that has no name that of the nearest which holds the same data: across the edges of regions,
/// through views, and through writes. Reports and generated code then speak of what the user wrote.
void spreadNames(ir::Function& function);

}  // namespace kiln::passes
