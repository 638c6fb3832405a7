#pragma once

#include "compiler/frontend/evaluator/builtin.h"

/// Requests for derivatives, which a later pass expands.
namespace kiln::frontend {

/// A float scalar, as a value of the IR.
Array toCost(numpy::Builder& b, const Value& value, std::string_view what);
Arrays gradientsOf(numpy::Builder& b, const Array& cost, const Arrays& variables);

Value grad(const BuiltinCall& call);
Value vjp(const BuiltinCall& call);
Value jvp(const BuiltinCall& call);
Value jacobian(const BuiltinCall& call);
Value hessian(const BuiltinCall& call);

}  // namespace kiln::frontend
