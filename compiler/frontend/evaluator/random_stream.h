#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// A key for the random numbers of one expression, which differs from call to call and from step to step.
Array nextRandomKey(Context& c);
/// Moves the instance's random stream on, if the function drew from it.
void advanceRandomStream(Context& c);

}  // namespace kiln::frontend
