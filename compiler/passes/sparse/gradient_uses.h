#pragma once

#include <vector>

#include "compiler/analysis/uses.h"
#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"

namespace kiln::passes {

/// What becomes of a gradient. Its *results* are the new state and the reductions that are computed from it
/// elementwise, and its *formulas* are the elementwise nodes on the way to them.
class GradientUses {
 public:
  /// The gradient is made in `region`.
  GradientUses(const ir::Function& function, const ir::Region& region, ir::Value* gradient);

  /// Whether it has results, and nothing else needs it or a formula of it whole.
  bool staysSparse() const { return staysSparse_; }
  bool isFormula(const ir::Node& node) const { return formulas_.contains(&node); }
  bool isResult(const ir::Node& node) const { return results_.contains(&node); }
  /// Whether a value is worked out with its reader. A product such as `0.9 * v` is, so that it is never
  /// stored.
  bool isInlined(const ir::Value* value) const;

 private:
  std::vector<const ir::Node*> followForwards(const ir::Region& region, ir::Value* gradient);

  const analysis::Uses uses_;
  ir::NodeSet formulas_;
  ir::NodeSet results_;
  bool staysSparse_ = false;
};

}  // namespace kiln::passes
