#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// A name's value here: a local, a member of the layer, a global, the prelude's, or a built-in.
Value lookUp(Context& c, const std::string& name);

/// Throws, with Kiln's spelling, for a dotted name such as `np.linalg.eigh` that the model does not define.
void refuseForeignName(Context& c, const ast::Attribute& attribute);

/// The value that a name has before a loop or a branch that assigns it, if any.
std::optional<Value> existingValue(Context& c, const std::string& name);

/// The current value, if this is the name of a param, state or dim; else the value itself.
Value resolve(Context& c, const Value& bound);

/// The dim that an expression names, if it is that name alone.
std::optional<std::string_view> dimNamedBy(Context& c, const ast::Expression& expression);

/// Throws if the binding cannot be used.
const Value& usableValue(Context& c, const Binding& binding);

/// A float tensor as a new variable to differentiate by; any other value as it is.
Value asVariable(Context& c, const Value& value, const std::string& name);

}  // namespace kiln::frontend
