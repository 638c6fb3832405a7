#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Runs one of the two if the condition is a constant. Otherwise it builds an `If` of both, whose results
/// become the names, params and states that either assigned.
void branch(Context& c, const Array& condition, const std::function<void()>& then,
            const std::function<void()>& otherwise);

/// Runs what follows a `break if`, on the paths where it was not taken.
void unlessBroken(Context& c, const std::function<void()>& rest);

}  // namespace kiln::frontend
