#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// For a GPU, gives each step of a loop over examples to a thread or a block, if the steps are independent
/// but for sums and hold loops of their own. The steps stay as they are written, so each thread follows its
/// own branches and stops when it is done.
///
///     for xs in series {                      parallel tile some of series, in threads {
///       h = 0                                   t = 0
///       for x in xs { h = a * h + x }    =>     for xs in some { ...; t += h }
///       cost += h                               collect ts = t
///     }                                       }
///                                             cost += sum(ts)
///
/// What a thread would add to the rows of a table is collected, and scattered afterwards.
/// It leaves to `batchMaps` those that multiply by large weights, or add to large sums.
void spreadMaps(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
