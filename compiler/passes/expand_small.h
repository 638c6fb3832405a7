#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::passes {

/// Spells out the products, factorisations and solves that are too small or too thin for a library routine,
/// so that they fuse with their neighbours and stay in registers.
void expandSmall(ir::Function& function, const Target& target);

/// Whether the node is one that it spells out for being small.
bool isSmallEnoughToExpand(const ir::Node& node, const Thresholds& thresholds);

}  // namespace kiln::passes
