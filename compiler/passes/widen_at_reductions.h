#pragma once

#include "compiler/ir/module.h"

namespace kiln::passes {

/// Gives each reduction of a widened tensor a cast of its own, which its kernel takes in. A shared one would
/// be stored, at up to eight times the size of its source.
///
///     wide = i64(mask);  sum(wide, 0), sum(wide, 1)   =>   sum(i64(mask), 0), sum(i64(mask), 1)
///
/// Simplification would merge them again, so none may follow.
void widenAtReductions(ir::Function& function);

}  // namespace kiln::passes
