#pragma once

#include <functional>

#include "compiler/frontend/evaluator/context.h"

namespace kiln::frontend {

/// Runs statements in a `Call` that a gradient computes again, so that only what leaves them is kept. That is
/// what they assign, and the tensors that they give, which are given back as they are known outside.
Arrays recomputed(Context& c, const std::function<Arrays()>& statements);

}  // namespace kiln::frontend
