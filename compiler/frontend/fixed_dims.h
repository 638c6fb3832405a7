#pragma once

#include <map>
#include <string>

#include "compiler/ir/module.h"

namespace kiln::frontend {

/// Puts constants in place of some dims in each function's body. Since the model was checked with symbols, a
/// dim of 1 does not start to broadcast, nor a slice to clamp.
void fixDims(ir::Module& module, const std::map<std::string, int64_t>& values);

}  // namespace kiln::frontend
