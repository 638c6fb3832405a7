#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Runs the body of a function whose arguments are bound, and gives its result the derivative that its
/// `derivative` block states. By what the body reads from around it, the derivative stays the body's own.
Value runWithDerivative(Context& c, const ast::Declaration& function);

}  // namespace kiln::frontend
