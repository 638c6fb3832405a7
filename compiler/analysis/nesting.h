#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::analysis {

/// Some code has two variants: one that is fast, and a lean one for the calls in which that does not fit.
enum class Variant : uint8_t { Only, Fast, Lean };

/// Whether it is the `If` between those. Its first arm is the lean one.
bool choosesVariant(const ir::Node& node);

/// The nodes around a region.
class Nesting {
 public:
  /// That of the node's region with this number.
  Nesting within(const ir::Node& node, int region = 0) const;

  /// Whether the region may run more than once in a call.
  bool repeats() const;
  Variant variant() const;
  /// 0 in the calls whose dims or plan rule the region out, and otherwise 1.
  ir::Size isTaken() const;
  /// The work of a whole call, given that of one run of the region.
  ir::Size inAllRuns(ir::Size work) const;

 private:
  std::vector<std::pair<const ir::Node*, int>> regions_;  // The innermost first.
};

}  // namespace kiln::analysis
