#pragma once

#include "compiler/frontend/evaluator/builtin.h"

namespace kiln::frontend {

/// The built-ins that make tensors, ranges and initial values.
std::vector<Builtin> makingBuiltins();

}  // namespace kiln::frontend
