#pragma once

#include "compiler/ir/module.h"
#include "compiler/schedule/loop_ir/program.h"
#include "compiler/support/target.h"

namespace kiln::schedule {

struct LowerOptions {
  Target target;
  bool optimize = true;  // Otherwise every operation is a kernel of its own.
};

/// Fuses, gives every tensor a buffer, and turns operations into loops. Derivatives must have been
/// expanded and composites decomposed.
Program lower(const ir::Module& module, const LowerOptions& options);

}  // namespace kiln::schedule
