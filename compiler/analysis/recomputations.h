#pragma once

#include <vector>

#include "compiler/analysis/tile_sizes.h"

/// The record of what passes compute twice to save memory, which `kiln memory` shows.
namespace kiln::analysis {

/// Fills in `Function::work`. It runs before any pass repeats anything.
void noteWork(ir::Function& function);

/// The nodes around a region.
class Nesting {
 public:
  Nesting within(const ir::Node& node) const;
  /// Whether the region may run more than once in a call.
  bool repeats() const;
  /// The work of a whole call, given that of one run of the region.
  ir::Size inAllRuns(ir::Size work) const;

 private:
  std::vector<const ir::Node*> nodes_;  // The innermost first.
};

/// Adds to `Function::recomputations`, which has an item for each source line and stretch.
class RecomputationLog {
 public:
  RecomputationLog(ir::Function& function, const TileBounds& bounds) : function_(function), bounds_(bounds) {}

  /// The node runs once more.
  void noteWork(const ir::Node& node, const Nesting& nesting, int stretch = ir::Recomputation::kAlways);
  /// The value is not kept.
  void noteBytes(const ir::Value& value, int stretch = ir::Recomputation::kAlways);

 private:
  void add(const ir::Node& node, int stretch, ir::Size ir::Recomputation::* field,
           const std::function<ir::Size()>& amount);

  ir::Function& function_;
  const TileBounds& bounds_;
};

}  // namespace kiln::analysis
