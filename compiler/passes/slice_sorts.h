#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Selects the ends of a sorted order, where nothing else of it is read. The work between the sort and the
/// slices then has only those elements, and so has its derivative.
///
///     order = argsort(x)                 order = flip(argTopK(x, 3, ties reversed))
///     y = exp(x[order])[-3:]      ->     y = exp(x[order])
void sliceSorts(ir::Function& function, const Target& target);

}  // namespace kiln::passes
