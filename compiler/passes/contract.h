#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Fuses each of a derivative's sums with a product that only it uses, and orders those sums so that the
/// terms which wait for a carry come last. The user's sums are left alone: b * b - 4 * a * c cancels exactly
/// only if both products are rounded.
///
/// It runs before checkpointing, so that a replay rounds as its original does. A sum into a carry that only
/// accumulates is left for the loop passes to find.
void contract(ir::Function& function);

/// Fuses those remaining sums.
void contractAccumulations(ir::Function& function);

}  // namespace kiln::passes
