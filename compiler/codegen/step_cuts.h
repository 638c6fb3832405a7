#pragma once

#include <vector>

#include "compiler/codegen/captures.h"
#include "compiler/support/thresholds.h"

namespace kiln::codegen {

/// Whether a block defines all the variables that it uses. The inner loop of a sum does not, and so cannot be
/// cut off from what is around it.
bool hasOwnVariables(const schedule::Block& block);

/// Where each step of a script's block ends. Steps are short, so that they repeat, but code whose values can
/// stay in registers is kept together. `uses` has what each statement captures.
std::vector<size_t> cutIntoSteps(const schedule::Block& block, const std::vector<Captures>& uses,
                                 const Thresholds& thresholds);

}  // namespace kiln::codegen
