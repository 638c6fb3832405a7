#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Sorts the elements themselves where their order is only used to gather them, as when `sort` has no
/// derivative taken. That is faster than ordering their places.
///
///     y = x[argsort(x)]      ->      y = sort(x)
void sortValues(ir::Function& function);

}  // namespace kiln::passes
