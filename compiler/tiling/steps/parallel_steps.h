#pragma once

#include <functional>

#include "compiler/ir/control_flow.h"
#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// A loop whose carries are only added to is a parallel reduction.
///
///     for x in xs { s += f(x) }   =>   parallel tile part of xs {
///                                        t = 0; for x in part { t += f(x) }; collect ts = t
///                                      }
///                                      s += sum(ts)
void parallelizeSteps(ir::Function& function, const Target& target);

/// Whether no carry starts from an existing tensor, which parts would have to copy.
bool startsAfresh(const ir::Loop& loop);

/// Builds the steps of one part in the body of `tiles`, and gives their final carries and their outputs. The
/// part's carries start at zero, and its index must count from the tile's start.
using RunPart = std::function<ir::Values(ir::TileBuilder& tiles, const ir::Loop& part)>;

/// Cuts such a loop into parts of so many `steps`. Gives its final carries and its outputs.
ir::Values sumInParallel(ir::Builder& builder, const ir::Loop& loop, const ir::Size& steps,
                         const RunPart& run);

}  // namespace kiln::tiling
