#pragma once

#include "compiler/ir/walk.h"

namespace kiln::frontend {

/// The *switches* of a function: the operations on floats at which its results may jump as its parameters
/// move. They include those in its loops and branches, but not those behind a `stop_gradient` or in the body
/// of a call that has a rule, whose derivatives are the user's to state.
ir::NodeSet findSwitches(const ir::Region& function);

}  // namespace kiln::frontend
