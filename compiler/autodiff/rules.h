#pragma once

#include "compiler/autodiff/cotangents.h"
#include "compiler/autodiff/derivative.h"

/// The derivatives of single operations. `node` is a copy of the operation whose operands and result the new
/// code may read. A `push` carries one operand's tangent to the result, and a `pull` carries the result's
/// cotangent to one operand.
namespace kiln::autodiff {

/// An elementwise Jacobian is diagonal, so this serves both directions.
Linear scaleByPartial(const ir::Node& node, int operand, const Linear& d);

/// For `Reduce`, `Cumulative`, and the composites that work along axes.
bool isReduction(ir::Op op);
Linear pushReduction(const ir::Node& node, const Linear& tangent);
Linear pullReduction(const ir::Node& node, const Linear& cotangent);

/// For products, factorisations, solves and convolutions.
bool isLinearAlgebra(ir::Op op);
Linear pushLinearAlgebra(const ir::Node& node, int operand, const Linear& tangent);
Linear pullLinearAlgebra(const ir::Node& node, int operand, const Linear& cotangent);

/// For operations that only move or convert elements. They are linear in their float operands together, so
/// each is its own push.
bool isIndexing(ir::Op op);
/// Gives the contribution to each operand; `wanted` says which are of use.
std::vector<Contribution> pullIndexing(const ir::Node& node, const std::vector<bool>& wanted,
                                       const Linear& cotangent);

}  // namespace kiln::autodiff
