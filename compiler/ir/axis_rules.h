#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// One index of an operation, in the sense of Einstein's notation. Along it the work falls into independent
/// pieces. A product `ik,kj->ij` has three; a Cholesky factorization has only those of its batch.
///
/// Tiling cuts along an index, batching merges a new axis into one, and padding lengthens one.
struct Index {
  static constexpr int kAbsent = -1;

  Size extent;
  std::vector<int> operands;  // The axis that it is in each operand.
  int result = kAbsent;       // Its axis in every result. If it is absent, the pieces are combined.
  Combiner combiner = Combiner::Sum;
  bool addsToFirstOperand = false;  // The combined pieces are added to that.
  /// The operand, if any, that picks along this index and holds each element's own position there.
  int positions = kAbsent;

  bool isReduced() const { return result == kAbsent; }
};

/// Outer axes come first. A node with regions has none.
std::vector<Index> indicesOf(const Node& node);

/// The axes of its first operand that an operation with the rule `OtherAxes` or `Reduction` works along.
Axes workingAxes(const Node& node);

}  // namespace kiln::ir
