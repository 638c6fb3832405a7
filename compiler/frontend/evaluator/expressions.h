#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// An expression that must give a value.
Value evaluate(Context& c, const ast::Expression& expression);
/// One that may be the call of a function that returns nothing.
Value evaluateCall(Context& c, const ast::Expression& expression);

Array evaluateCondition(Context& c, const ast::Expression& expression);
ir::Type evaluateType(Context& c, const ast::Type& type);

}  // namespace kiln::frontend
