#pragma once

#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"

namespace kiln::analysis {

/// The stored tensors of at least so many bytes that a function updates, and all that writes and elementwise
/// operations make of them. Any of these could lie where its tensor is stored.
ir::ValueSet versionsOfState(const ir::Function& function, int64_t leastBytes);

/// Those of the versions that differ from an earlier one only in parts that were written.
ir::ValueSet stateWrittenInPlace(const ir::Function& function, int64_t leastBytes);

/// The nodes of an entry's body that may fail or be interrupted, and those that they depend on. What these
/// do to the state must be possible to undo.
ir::NodeSet nodesBeforeCommit(const ir::Region& body);

}  // namespace kiln::analysis
