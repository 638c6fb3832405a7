#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Runs one of the two if the condition is a constant. Otherwise it builds an `If` of both, whose results
/// become the names, params and states that either assigned.
void branch(Context& c, const Array& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise);

/// Whether some path to this point of a step has taken a `break` or a `continue`.
bool mayHaveJumped(Context& c);
/// Runs the rest of a step on the other paths.
void unlessJumped(Context& c, const std::function<void()>& rest);
/// Runs what follows a step, on the paths that have not taken a `break`.
void unlessBroken(Context& c, const std::function<void()>& rest);

}  // namespace kiln::frontend
