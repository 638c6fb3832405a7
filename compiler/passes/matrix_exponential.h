#pragma once

#include "compiler/ir/builder.h"

namespace kiln::passes {

/// Writes an `Expm` as matrix products, by scaling and squaring: exp(A) = exp(A / 2ˢ)^(2ˢ), with a Taylor
/// polynomial for the inner one. The squarings are a loop whose count is data. Derivatives are carried along
/// with the value, so no order of them needs a tape.
ir::Value* expandExponential(ir::Builder& builder, const ir::Node& node);

}  // namespace kiln::passes
