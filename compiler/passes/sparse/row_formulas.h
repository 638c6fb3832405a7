#pragma once

#include <vector>

#include "compiler/passes/sparse/row_list.h"

namespace kiln::passes {

/// Elementwise formulas of a gradient, of scalars and of other tensors of its shape.
struct RowFormulas {
  ir::Value* gradient;
  /// In an order in which they can run. A `Reduce` takes all axes of a formula of the gradient and scalars
  /// alone, and is one of the `results`.
  std::vector<const ir::Node*> nodes;
  ir::Values results;
  /// Takes a scalar multiple of zero for zero, although the scalar might be infinite or NaN.
  bool assumesFiniteFactors = false;
};

/// Whether all elements are one scalar.
bool repeatsScalar(const ir::Value* value);

/// Gives the results for a gradient of these rows, without making the whole of it.
ir::Values evaluateByRows(ir::Builder& builder, const RowFormulas& formulas, const DistinctRows& rows);

}  // namespace kiln::passes
