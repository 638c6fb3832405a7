#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace kiln::analysis {

/// For an `If` whose condition compares dims and planned sizes: a size that is 1 in the calls that take this
/// arm, and 0 in the others. A memory plan multiplies by it, so an arm that is not taken needs no memory.
std::optional<ir::Size> indicatorOf(const ir::Node& branch, int arm);

/// The size that an `If` tests something to be less than, as a branch that the plan decides does; otherwise
/// 0.
ir::Size choiceOf(const ir::Node& branch);

/// Whether it is an `If` that computes again, when the call's plan says so, what its other arm only passes
/// on.
bool isReplay(const ir::Node& branch);

}  // namespace kiln::analysis
