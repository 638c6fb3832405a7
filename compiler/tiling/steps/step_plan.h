#pragma once

#include "compiler/analysis/accumulators.h"
#include "compiler/analysis/predicates.h"
#include "compiler/ir/loop_slicing.h"
#include "compiler/support/thresholds.h"

namespace kiln::tiling {

/// Which nodes of a loop's body run for a whole chunk of steps at once. A cheap node may run there and in the
/// loop too, rather than be passed between them.
struct StepPlan {
  analysis::Accumulators accumulators;
  ir::ValueSet varying;  // What changes from step to step.
  ir::NodeSet invariant;
  ir::NodeSet before;   // Batched before the loop.
  ir::NodeSet after;    // Batched after it.
  ir::NodeSet summed;   // After it too, but only their sums over the steps.
  ir::ValueSet passed;  // Results of `before` that the loop reads as sequences.
  ir::ValueSet moved;   // Results of `after` and `summed` that the loop no longer computes.
  ir::Values stacked;   // What the loop must give for the nodes after it, beyond its own outputs.
  /// The carries that hold the previous step's element of a sequence, and become sequences themselves.
  std::vector<int> delays;
  /// For expensive work that matters only at some steps. It is batched for just those.
  std::unordered_map<const ir::Node*, analysis::Conjunction> predicates;

  bool isEmpty() const { return before.empty() && moved.empty(); }
};

/// Whether the node is a product that would be faster for many steps at once.
bool gainsFromMoreSteps(const ir::Node& node, const ir::ValueSet& varying, const Thresholds& thresholds);

/// Moves only what pays: products, and expensive operations on values too short to fill a vector.
StepPlan planSteps(const ir::Loop& loop, const Thresholds& thresholds);

}  // namespace kiln::tiling
