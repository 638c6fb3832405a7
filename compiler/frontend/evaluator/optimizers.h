#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

void run(Context& c, const ast::Optimize& statement);
void run(Context& c, const ast::Minimize& statement);
/// A `state` in an optimizer.
void run(Context& c, const ast::Stored& state);

/// The params among some instances, params and lists of either, and inside them; or all, given nothing.
/// They are in declaration order.
std::vector<int> paramsOf(Context& c, const Values& owners);

/// The new value of a stored tensor. An optimizer gives that of a half param in f32.
Value roundedIfOptimized(Context& c, int stored, const Value& value);

}  // namespace kiln::frontend
