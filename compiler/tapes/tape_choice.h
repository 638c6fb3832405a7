#pragma once

#include <unordered_map>
#include <unordered_set>

#include "compiler/ir/graph.h"

namespace kiln::tapes {

/// The part of a reverse loop's body that repeats the forward step. All values are the reverse body's.
struct Recomputation {
  ir::Values carries;            // As read from their tapes.
  std::vector<ir::Node*> nodes;  // In order.
  ir::Values needed;             // What the rest of the body reads.
  /// For the new value of a carry, its old value: the step reversed just before has read it.
  std::unordered_map<const ir::Value*, ir::Value*> oldValues;
  /// Values that must come from this body's own arithmetic, bit for bit.
  std::unordered_set<const ir::Value*> exact;
};

struct TapeChoice {
  ir::Values stored;
  ir::Values handedOn;  // New values of carries, to be taken from their old values.
};

/// Makes the cheapest choice whose tape is not too large.
TapeChoice chooseTape(const Recomputation& step);

}  // namespace kiln::tapes
