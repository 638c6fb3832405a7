#pragma once

#include <unordered_map>

#include "compiler/ir/walk.h"

namespace kiln::frontend {

/// What depends on the tangents in a `derivative` block.
class Linearity {
 public:
  Linearity(const ir::Region& block, const ir::Values& tangents);

  bool depends(const ir::Value* value) const { return dependent_.contains(value); }
  /// A value that keeps `result` from being a linear function of the tangents, or null: one that is not
  /// linear, or one whose operation adds a term without a tangent.
  const ir::Value* findFault(const ir::Value* result) const;

  /// The block is differentiated and never run on real tangents, so checks of those mean nothing.
  void dropChecksOfTangents(ir::Region& block) const;

 private:
  /// The values that must be linear for this one to be; or nothing if it cannot be.
  std::optional<ir::Values> linearSourcesOf(const ir::Value* value) const;

  ir::ValueSet tangents_;
  ir::ValueSet dependent_;
  std::unordered_map<const ir::Value*, ir::Values> flows_;  // Into the results and parameters of regions.
};

}  // namespace kiln::frontend
