#pragma once

#include "compiler/analysis/nesting.h"
#include "compiler/analysis/tile_sizes.h"

/// The record of what passes compute twice to save memory, which `kiln memory` shows.
namespace kiln::analysis {

/// Fills in `Function::work`. It runs before any pass repeats anything.
void noteWork(ir::Function& function);

/// Adds to `Function::recomputations`, which has an item for each source line.
class RecomputationLog {
 public:
  RecomputationLog(ir::Function& function, const TileBounds& bounds) : function_(function), bounds_(bounds) {}

  /// The node runs once more.
  void noteWork(const ir::Node& node, const Nesting& nesting);
  /// The value is not kept.
  void noteBytes(const ir::Value& value, const Nesting& nesting);

 private:
  void add(const ir::Node& node, ir::Size ir::Recomputation::* field,
           const std::function<ir::Size()>& amount);

  ir::Function& function_;
  const TileBounds& bounds_;
};

}  // namespace kiln::analysis
