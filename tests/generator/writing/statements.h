#pragma once

#include "tests/generator/writing/draft.h"

namespace kiln::generator {

/// Appends a random statement to a block, after any that it needs.
void addStatement(Draft& draft, Code& block);

/// A scalar that depends on the float locals from `first` on that nothing has read.
Code costOf(Draft& draft, size_t first);

}  // namespace kiln::generator
