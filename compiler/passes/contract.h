#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Fuses each float sum with a product that only it uses, and orders a derivative's sums so that the terms
/// which wait for a carry come last. It runs before checkpointing, so that a replay rounds as its original
/// does. A sum into a carry that only accumulates is left for the loop passes to find.
void contract(ir::Function& function);

/// Fuses those remaining sums.
void contractAccumulations(ir::Function& function);

}  // namespace kiln::passes
