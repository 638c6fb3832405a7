#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Chooses what each differentiated loop tapes. Its reverse loop starts out reading the carries and
/// recomputing the whole step; afterwards it reads back what is costlier to compute than to store, and takes
/// the new value of a carry from the step that it has just reversed. A tape grows to a few times its carries
/// at most, and shrinks where the derivative needs only small parts of them.
///
///     for x in xs { collect hs = h; h = sin(h @ w) }        for x in xs { collect zs = h @ w; … }
///     for h in hs reverse { dh *= cos(h @ w); … }      =>   for z in zs reverse { dh *= cos(z); … }
void saveIntermediates(ir::Function& function);

}  // namespace kiln::tapes
