#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/graph.h"

namespace kiln::ir {

/// The types that a node's results must have. Throws `InternalError` if it breaks its operation's rule.
std::vector<Type> resultTypes(const Node& node);

/// Whether the operation only moves, selects or casts elements, which is all that can be done to halves.
bool takesHalves(Op op, const Attribute& attribute);

inline bool isByte(DType dtype) { return isInteger(dtype) && bytesOf(dtype) == 1; }

/// What a `Matmul` sums in, if it takes operands of these dtypes. An f32 may meet halves or bytes, and a
/// product of bytes is an i32.
std::optional<DType> productDType(DType left, DType right);
/// Whether a `Matmul` has an operand that is narrower than its result.
bool readsNarrow(const Node& product);

}  // namespace kiln::ir
