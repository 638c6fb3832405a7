#pragma once

#include "compiler/report/anatomy.h"
#include "compiler/schedule/loop_ir/program.h"

namespace kiln::report {

/// Who reads what from whom, with kernels numbered as `listKernels` has them. What the entry's own function
/// computes is looked through, and what one step of a loop leaves for the next is left out.
std::vector<Flow> traceFlows(const schedule::Entry& entry);

}  // namespace kiln::report
