#pragma once

#include "compiler/ir/walk.h"

namespace kiln::batching {

/// The `seeds`, and all that differs from row to row because they do, in a region and those inside it. Where
/// rows take different branches or numbers of steps, all that the branch or loop gives differs.
ir::ValueSet varyingWith(const ir::Values& seeds, const ir::Region& region);

}  // namespace kiln::batching
