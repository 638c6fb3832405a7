#pragma once

#include "compiler/frontend/evaluator/value.h"

/// Requests for derivatives, which a later pass expands.
namespace kiln::frontend {

/// A float scalar, as a value of the IR.
Array toCost(numpy::Builder& b, const Value& value, std::string_view what);
Arrays gradientsOf(numpy::Builder& b, const Array& cost, const Arrays& variables);

}  // namespace kiln::frontend
