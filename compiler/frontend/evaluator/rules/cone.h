#pragma once

#include <limits>

#include "compiler/ir/builder.h"

namespace kiln::frontend {

/// The nodes that compute some values from some variables, as a function that can be evaluated again
/// elsewhere.
class Cone {
 public:
  /// Nodes whose results have `firstId` or more belong to it even if they do not depend on a variable. So
  /// does all that a derivative inside it is taken through.
  Cone(ir::Values variables, ir::Values results, int firstId = std::numeric_limits<int>::max());

  /// In an order in which they can run.
  const std::vector<ir::Node*>& nodes() const { return nodes_; }
  /// The floats that it reads, other than the variables and plain constants.
  const ir::Values& inputs() const { return inputs_; }

  /// Appends a copy without checks, and gives its results.
  ir::Values evaluate(ir::Builder& builder, const ir::Values& variables, const ir::Values& inputs) const;

 private:
  ir::Values variables_;
  ir::Values results_;
  std::vector<ir::Node*> nodes_;
  ir::Values inputs_;
};

/// The nodes that `results` are computed from and that depend on one of the `sources`, in order.
std::vector<ir::Node*> nodesBetween(const ir::Values& sources, const ir::Values& results);

}  // namespace kiln::frontend
