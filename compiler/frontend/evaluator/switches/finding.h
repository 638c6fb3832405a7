#pragma once

#include <string_view>

#include "compiler/ir/walk.h"

namespace kiln::frontend {

/// The *switches* of a function: the operations on floats at which its results may jump as its parameters
/// move. They include those in its loops and branches, but not those behind a `stop_gradient` or in the body
/// of a call that has a rule, whose derivatives are the user's to state. `withKinks` adds those at which only
/// a derivative of the results may jump.
ir::NodeSet findSwitches(const ir::Region& function, bool withKinks);

/// The name of a value about which `isProbeDifferentiated` asks. Copies keep it, and no program can write it.
inline constexpr std::string_view kProbe = "<probe>";

/// Whether any probe may depend, with a derivative, on something that a derivative is taken by.
bool isProbeDifferentiated(const ir::Region& body);

}  // namespace kiln::frontend
