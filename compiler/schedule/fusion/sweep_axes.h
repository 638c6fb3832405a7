#pragma once

#include <functional>

#include "compiler/schedule/fusion/sweep.h"

namespace kiln::schedule {

/// A likely value of a size, for choices that affect only speed.
using Estimate = std::function<double(const ir::Size&)>;

bool isReduced(const Sweep& sweep, int axis);
bool collides(const Sweep& sweep, int axis);

/// Drops axes of size 1, sorts the others as they lie in memory, and merges those that every access allows.
void normalizeAxes(Sweep& sweep, const Estimate& estimate);

}  // namespace kiln::schedule
