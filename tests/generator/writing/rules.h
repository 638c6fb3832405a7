#pragma once

#include "tests/generator/writing/draft.h"

/// Statements whose derivatives come from a rule. Each rule is true, so finite differences can check it.
namespace kiln::generator {

/// A nested function that reads variables from around it and has a `derivative` block, and a call of it.
void functionWithRule(Draft& draft, Code& block);
/// A search for a fixed point, and `implicit`.
void implicitRoot(Draft& draft, Code& block);

}  // namespace kiln::generator
