#pragma once

#include "compiler/ir/module.h"
#include "compiler/schedule/loop_ir/program.h"
#include "compiler/support/thresholds.h"

namespace kiln::schedule {

struct LowerOptions {
  int vectorBytes = 32;
  bool isForGpus = false;
  bool optimize = true;  // Otherwise every operation is a kernel of its own.
  Thresholds thresholds;
};

/// Fuses, gives every tensor a buffer, and turns operations into loops. Derivatives must have been
/// expanded and composites decomposed.
Program lower(const ir::Module& module, const LowerOptions& options);

}  // namespace kiln::schedule
