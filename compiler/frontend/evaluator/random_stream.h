#pragma once

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// The state that holds the instance's seed, and the count of the calls that drew random numbers.
inline constexpr const char* kRandomStream = "kiln.random";

/// A key for the random numbers of one expression, which differs from call to call and from step to step.
Array nextRandomKey(Context& c);
/// Moves the instance's random stream on, if the function drew from it.
void advanceRandomStream(Context& c);

}  // namespace kiln::frontend
