#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Scalar replacement for tensors whose last axes are short and constant, as those of points or of small
/// matrices are. Each position along those axes becomes a tensor of its own. Vectors then run along the long
/// axes, and the slices, sums and concatenations of the short ones become plain formulas, which fuse.
///
///     d: f64[N, M, 3] = p - q            dx: f64[N, M] = px - qx;  dy = …;  dz = …
///     r2 = sum(d * d, 2)           =>    r2 = dx * dx + dy * dy + dz * dz
///
/// A connected group of nodes is split if that repays the strided accesses at its edges. A loop's carries are
/// split with it.
void splitComponents(ir::Function& function, const Target& target);

}  // namespace kiln::passes
