#pragma once

#include "compiler/ir/module.h"

namespace kiln::schedule {

/// Turns the gradient of `max_pool` from a scatter into a gather. Each pixel asks the few windows that cover
/// it whether it was their maximum, so no two threads write one element:
///
///   dx[places] += dy    =>    dx[p] += where(places[w] == p, dy[w], 0), summed over the windows w around p
///
/// It runs after tiling, which would take the larger result of a gather for a broadcast to be cut up.
void gatherPoolGradients(ir::Function& function);

}  // namespace kiln::schedule
