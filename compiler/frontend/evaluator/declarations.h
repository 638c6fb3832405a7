#pragma once

#include "compiler/frontend/evaluator/context.h"
#include "compiler/frontend/evaluator/suggestions.h"

namespace kiln::frontend {

/// Evaluates every member, in order.
void evaluateMembers(Context& c, Namespace& space);

/// A member of this namespace alone. A param, state or dim is given by name: see `resolve`.
std::optional<Value> findMember(Context& c, Namespace& space, const std::string& name);

void requireNamed(Context& c, const Namespace& space);
void considerMembers(const Namespace& space, NearestName& nearest);

/// Calls a layer. The instance has no name, and so no tensors, until a declaration holds it.
Value instantiate(Context& c, const Callable& layer, Arguments arguments);

/// The device after an `on`, or `otherwise` if there is none.
int evaluateDevice(Context& c, const ast::ExpressionPtr& device, int otherwise);

}  // namespace kiln::frontend
