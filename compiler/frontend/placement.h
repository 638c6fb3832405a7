#pragma once

#include "compiler/ir/module.h"

namespace kiln::frontend {

/// Gives a device to everything whose origin has a negative one. An operation runs where its first placed
/// operand is, or else its first user, and what remains belongs to the first device.
void placeOperations(ir::Module& module);

}  // namespace kiln::frontend
