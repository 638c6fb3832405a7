#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Chooses what each differentiated loop tapes. Its reverse loop starts out reading the carries and
/// recomputing the whole step; afterwards it reads back what is costlier to compute than to store, and takes
/// the new value of a carry from the step that it has just reversed. A tape grows to a few times its carries
/// at most, and shrinks where the derivative needs only small parts of them.
void saveIntermediates(ir::Function& function);

}  // namespace kiln::tapes
