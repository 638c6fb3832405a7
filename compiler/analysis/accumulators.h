#pragma once

#include <unordered_map>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/walk.h"

namespace kiln::analysis {

/// One addition to a carry, or subtraction from it.
struct Increment {
  int carry;
  ir::Value* term;
};

/// The carries of a loop that are only added to, and that nothing else in the loop reads. Their terms may be
/// summed in any order.
struct Accumulators {
  ir::ValueSet currents;
  std::unordered_map<const ir::Node*, Increment> increments;

  static Accumulators of(const ir::Loop& loop);
};

/// The same idea at any depth: sums that also pass through indexed additions, inner loops and branches.
struct RunningSums {
  /// For each value of such a sum but the carry itself, the one that it adds to.
  std::unordered_map<const ir::Value*, ir::Value*> previous;
  ir::ValueSet currents;
  bool isSparse = false;  // Some step adds only to the elements that it indexes.

  static RunningSums of(const ir::Loop& loop);
};

}  // namespace kiln::analysis
