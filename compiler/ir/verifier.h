#pragma once

#include "compiler/ir/module.h"

namespace kiln::ir {

/// Throws `InternalError` unless every value and symbol is defined before its uses and every type rule holds.
void verify(const Function& function);

}  // namespace kiln::ir
