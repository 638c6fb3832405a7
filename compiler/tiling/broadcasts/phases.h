#pragma once

#include "compiler/tiling/broadcasts/oversized.h"
#include "compiler/tiling/broadcasts/repeats.h"

namespace kiln::tiling {

struct Phases {
  std::vector<NodeOrGroup> items;  // The region's nodes in a new order.
  Repeats repeats;
};

/// Gathers the readers of a region's oversized values into groups.
///
/// A *sink* makes something small of an oversized value. A *phase* is a group of sinks that can be cut along
/// one axis, with the oversized values that they need and the cheap work between them. A sink that must wait
/// for a whole phase, as a gradient does for the loss, starts another, which computes those values again.
/// Whatever cannot be cut, or would cost too much to repeat, is stored after all. The `exempt` sinks are left
/// as they are.
Phases groupPhases(const ir::Region& region, const OversizeFinder& finder, const ir::NodeSet& exempt,
                   const analysis::TileBounds& bounds, analysis::Variant variant);

}  // namespace kiln::tiling
