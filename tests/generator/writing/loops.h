#pragma once

#include "tests/generator/writing/draft.h"

namespace kiln::generator {

/// No loop that data ends takes more steps than this.
inline constexpr int64_t kMostOpenSteps = 12;

void loop(Draft& draft, Code& block);
/// A `while`, or a loop over a range of data.
void openLoop(Draft& draft, Code& block);
/// A loop over examples: each step starts a recurrence afresh, and only sums pass from one to the next.
void mapOfRecurrences(Draft& draft, Code& block);

}  // namespace kiln::generator
