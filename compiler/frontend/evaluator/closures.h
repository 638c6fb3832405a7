#pragma once

#include "compiler/frontend/evaluator/context.h"

/// Functions that are declared inside functions.
namespace kiln::frontend {

/// Binds the function's name. It keeps the variables that are in scope now, whatever is assigned later.
void run(Context& c, const ast::NestedFunction& function);

/// Throws if the running function has read this name from the function around it.
void refuseAssigningCaptured(Context& c, const std::string& name);

}  // namespace kiln::frontend
