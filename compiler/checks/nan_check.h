#pragma once

#include "compiler/ir/module.h"

namespace kiln::checks {

/// Makes a call fail at the first operation that gives a NaN or, with `infinities`, that makes an infinity of
/// finite operands. The message has the line, the step of each loop around it, and whether it is a
/// derivative.
///
/// Elements that the program discards, by a `where` or a branch, do not count. Run it after differentiation
/// and before composites are decomposed, since those meet infinities of their own.
void checkForNans(ir::Function& function, bool infinities);

}  // namespace kiln::checks
