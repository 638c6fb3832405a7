#pragma once

#include "compiler/frontend/evaluator/value.h"

/// Requests for derivatives, which a later pass expands.
namespace kiln::frontend {

/// A float scalar, as a value of the IR.
Array toCost(numpy::Builder& b, const Value& value, std::string_view what);
Arrays pullBack(numpy::Builder& b, const Array& y, const Array& cotangent, const Arrays& variables);
Array pushForward(numpy::Builder& b, const Array& y, const Array& x, const Array& tangent);
/// A matrix, by forward mode.
Array jacobianByColumns(numpy::Builder& b, const Array& y, const Array& x);
/// Unlike `pullBack`, it leaves the gradients of halves in f32.
Arrays gradientsOf(numpy::Builder& b, const Array& cost, const Arrays& variables);

}  // namespace kiln::frontend
