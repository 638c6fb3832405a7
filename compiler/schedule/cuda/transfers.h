#pragma once

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// Adds a `Transfer` wherever a value is needed outside its current. Arguments are copied first of all.
/// Anything else is copied once for each device, outside loops that do not make it, and as late as can be, so
/// that devices wait for each other no sooner than they must.
void insertTransfers(const ir::Module& module, ir::Function& function);

}  // namespace kiln::schedule
