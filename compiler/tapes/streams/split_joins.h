#pragma once

#include "compiler/ir/module.h"

namespace kiln::tapes {

/// Where the rows of several loops are joined side by side, as the two directions of a recurrence are, or a
/// loop's to its first state, does the work on them apart for as long as it can. Each loop can then take in
/// its own share.
///
///     concatenate([hs, ks], 1) @ w   =>   hs @ w[:n] + ks @ w[n:]
void splitJoinedRows(ir::Function& function);

}  // namespace kiln::tapes
