#pragma once

#include <functional>

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Runs statements in a `Call` that a gradient computes again, so that only what they assign is kept.
void recomputed(Context& c, const std::function<void()>& statements);

}  // namespace kiln::frontend
