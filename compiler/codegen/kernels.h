#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/program.h"

namespace kiln::codegen {

/// C++ for a program's entries and kernels, as at most `maxUnits` translation units, the largest first. Entry
/// i is `void <prefix>entry_<i>(kn::Call&)`, and every other symbol starts with the prefix too. The routines
/// of each `Entry::routines` must be linked in.
std::vector<std::string> printKernels(const schedule::Program& program, const std::string& prefix,
                                      int maxUnits);

}  // namespace kiln::codegen
