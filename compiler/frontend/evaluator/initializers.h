#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// How a param or state of that type starts. `initial` may be null, for zeros.
ir::Initializer evaluateInitializer(Context& c, const ast::ExpressionPtr& initial, const ir::Type& type);

}  // namespace kiln::frontend
