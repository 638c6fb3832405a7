#pragma once

#include "compiler/autodiff/rules.h"

/// What the rules of `Eigh` and `Svd` leave to `tie_terms.h`.
namespace kiln::autodiff {

inline bool isSpectral(ir::Op op) { return op == ir::Op::Eigh || op == ir::Op::Svd; }

/// The eigenvalues or singular values. The node's other results are its vectors.
inline ir::Value* spectrumOf(const ir::Node& node) { return node.result(node.op == ir::Op::Eigh ? 0 : 1); }

/// A bool scalar: whether the node's own rule leaves anything out, for any matrix of the batch.
ir::Value* hasTies(ir::Builder& builder, const ir::Node& node);

/// A direction in which the values move apart, and away from zero.
ir::Expr splitting(const ir::Expr& values);

/// How tied vectors turn into one another if their values have moved by t along `splitting`, times t.
Rule ruleWithinTies(ir::Op op);

}  // namespace kiln::autodiff
