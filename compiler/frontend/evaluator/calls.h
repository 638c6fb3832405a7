#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Calls whatever can be called: a function, a built-in, a dtype, an instance, a layer or an optimizer.
Value call(Context& c, const Value& callee, Arguments arguments);

/// Expands a function or an optimizer in `frame`, which has its callee and arguments.
Value expand(Context& c, Frame& frame);

/// Runs `body` in a frame called from the current one. Refuses recursion, and adds the call to any error.
void runFrame(Context& c, Frame& frame, const std::function<void()>& body);

/// Runs a function's body, whose arguments are bound, and checks what it returns against its results.
Value runBody(Context& c, const ast::Declaration& function);

}  // namespace kiln::frontend
