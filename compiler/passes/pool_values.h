#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Finds the maxima of windows themselves, where nothing else needs their places, as a derivative would.
///
///     gather(reshape(x), images, channels, windowArgmax(x))   =>   windowMax(x)
void poolValues(ir::Function& function);

}  // namespace kiln::passes
