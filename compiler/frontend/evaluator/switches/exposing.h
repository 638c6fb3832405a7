#pragma once

#include "compiler/frontend/evaluator/switches/finding.h"
#include "compiler/frontend/evaluator/switches/pieces.h"

/// Copies a function so that its switches can be watched and held. Each element of a switch has a *side*, a
/// number that names the smooth piece that it is on, and a *level*, which is smooth and passes a constant
/// where the side changes. A switch that is *held* to a side stays on that piece, wherever its level is:
///
///     c = a < b      becomes      level = b - a;  side = a < b;  c = where(isnan(held), side, held)
///
/// The level is infinite where there is none, as for `argsort`, and minus infinity if the switch is sealed.
/// It still depends on all that the side does.
///
/// A search has no pieces, and cannot be held. Its sides are its results, and the level of each is the
/// largest magnitude in that tensor.
namespace kiln::frontend {

struct Exposed {
  ir::Values results;
  // f64 vectors, with an element for each of every switch, at every step of the loops around it.
  ir::Value* levels;
  ir::Value* sides;  // As the levels say, whether or not they are held.
};

/// The length of those vectors.
ir::Size countSides(const ir::Region& function, const Switches& switches);

/// Appends the copy, without checks. `held` is like the sides, with NaN for each that is free.
Exposed exposeSwitches(ir::Builder& b, const ir::Region& function, const Switches& switches,
                       DescribePieces describe, const ir::Values& arguments, ir::Value* held);

}  // namespace kiln::frontend
