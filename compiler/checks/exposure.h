#pragma once

#include <unordered_set>

#include "compiler/ir/graph.h"

namespace kiln::checks {

/// Whether a node is a comparison that is meant to meet NaNs: `isnan` and its like, or part of a derivative.
bool testsForNan(const ir::Node& node);

/// The values in which a NaN is a fault, whichever element holds it. The others are used only where the
/// program may yet discard them: on one side of a `where`, in a branch, or under a zero cotangent.
std::unordered_set<const ir::Value*> exposedValues(const ir::Region& body);

}  // namespace kiln::checks
