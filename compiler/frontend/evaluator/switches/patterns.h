#pragma once

#include "compiler/ir/walk.h"

/// The operations at which a function may not be smooth.
namespace kiln::frontend {

bool mayJump(const ir::Node& node);
/// Whether the operation takes the largest or the least of some floats, with no comparison of its own.
bool isExtreme(const ir::Node& node);
/// Whether the node picks one of the two values that it compares, as `relu` and `clip` do.
bool picksExtreme(const ir::Node& node);

/// Whether the node is a Euclidean length, or a power of one, however it is spelled.
bool isLength(const ir::Node& node);
/// The `abs` that a division is by, if only a factor or a tiny guard lies between them; or null.
const ir::Node* absoluteDivisor(const ir::Node& node);

}  // namespace kiln::frontend
