#pragma once

#include <string_view>

#include "compiler/frontend/evaluator/switches/paths.h"
#include "compiler/ir/walk.h"

namespace kiln::frontend {

struct Switches {
  ir::NodeSet all;
  /// Those in a root's equation, or in a function with a `derivative` block. No rule says how they move.
  ir::NodeSet sealed;
  /// The tests that say whether a search takes any step. They are not among `all`.
  ir::NodeSet firstTests;
};

/// The *switches* of a function: the operations on floats at which its results may jump as its parameters
/// move. They include those in its loops and branches, but not those behind a `stop_gradient` or in the
/// search for a value that has a rule. `withKinks` adds those at which only a derivative of the results may
/// jump.
Switches findSwitches(const ir::Region& function, bool withKinks, Stops stops = Stops::Heeded);

/// The operations at which a derivative of the results may jump, and which cannot be held to a side: those
/// that are sealed, or in a loop that data ends. `withOpen` adds the kinks that `findSwitches` leaves out.
Switches findKinks(const ir::Region& function, bool withOpen);

/// The Euclidean lengths in a function, and each `abs` that it divides by. It may jump or bend where one is
/// 0.
Switches findLengths(const ir::Region& function);

struct Searches {
  Switches calls;     // Those that give their results.
  ir::Values inputs;  // The function's parameters and the floats from outside it that they are computed from.
};

/// The *searches* of a function: its roots, and each function with a `derivative` block in which a loop makes
/// decisions on the floats that it carries. The result of one may jump although no switch flips.
Searches findSearches(const ir::Region& function);

/// The name of a value about which `isProbeDifferentiated` asks. Copies keep it, and no program can write it.
inline constexpr std::string_view kProbe = "<probe>";

/// Whether any probe may depend, with a derivative, on something that a derivative is taken by.
bool isProbeDifferentiated(const ir::Region& body);

}  // namespace kiln::frontend
