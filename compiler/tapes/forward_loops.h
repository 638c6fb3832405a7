#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// In a function that takes a gradient, makes each of the model's loops run forward, so that its tape is
/// checkpointed like any other. It runs before differentiation.
///
///     for x in xs reverse { collect ys = f(x) }   =>   for x in xs[::-1] { collect zs = f(x) }
///                                                      ys = zs[::-1]
void runLoopsForward(ir::Function& function);

}  // namespace kiln::tapes
