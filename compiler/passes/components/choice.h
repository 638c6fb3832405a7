#pragma once

#include "compiler/ir/module.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/components/components.h"
#include "compiler/support/target.h"

namespace kiln::passes {

struct SplitChoice {
  ir::NodeSet nodes;
  ir::ValueSet carries;  // As the bodies of their loops know them.
};

/// Finds the connected groups of nodes that would be faster by components, as far as the code may grow.
SplitChoice chooseSplits(const ir::Function& function, const ShortAxes& axes, const Target& target);

}  // namespace kiln::passes
