#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Lets a stencil read through the pads, shifts and rolls that it is spelled with, so that those are never
/// stored. Such a value is one large part with a thin border. Each sweep that reads it chooses between them
/// by its position, and the scheduler drops that choice away from the edges.
///
///     p = concat(edge, y[:-1])        =>    k = x * select(iota < 1, edge, gather(y, iota - 1))
///     k = x * p
void fuseBorders(ir::Function& function, const Target& target);

}  // namespace kiln::passes
