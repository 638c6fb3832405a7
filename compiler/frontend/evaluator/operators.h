#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Each takes the operator as it is written. `and` and `or` have both their sides by now.
Value applyOperator(Context& c, const ast::Operator& op, const Value& operand);
Value applyOperator(Context& c, const ast::Operator& op, const Value& left, const Value& right);

}  // namespace kiln::frontend
