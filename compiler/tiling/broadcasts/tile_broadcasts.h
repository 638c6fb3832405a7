#pragma once

#include "compiler/ir/module.h"
#include "compiler/support/target.h"

namespace kiln::tiling {

/// Computes in tiles each value that is far larger than its sources and is reduced again, and computes it
/// once more for its gradient, so that it is never stored whole. Tiles whose one row is still too large are
/// cut again, along another axis. It leaves loops alone, and what `tileRows` will hold within one tile.
///
///     K = exp(-(x[:, None] - z) ** 2)        tile rows of x { K = …; s += sum(K, 0) }
///     s = sum(K, 0)                     =>   ds = grad(f(s), s)
///     ds = grad(f(s), s)                     tile rows of x { K = …; dz += sum(ds * K * …, 0) }
///     dz = sum(ds * K * …, 0)
void tileBroadcasts(ir::Function& function, const Target& target);

/// The same everywhere. It runs after the passes that need a loop's step to be free of tiles.
void tileInnerBroadcasts(ir::Function& function, const Target& target);

}  // namespace kiln::tiling
