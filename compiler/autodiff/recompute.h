#pragma once

#include "compiler/ir/clone.h"

namespace kiln::autodiff {

void markAsDerivative(ir::Node& node);

/// Copies a node for a derivative's use. The original makes the checks, so the copy has none.
void recompute(ir::Builder& builder, ir::Cloner& copies, const ir::Node& node);

/// A builder for the code that differentiates `node`.
ir::Builder builderFor(const ir::Builder& builder, const ir::Node& node);

}  // namespace kiln::autodiff
