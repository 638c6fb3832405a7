#pragma once

#include "tests/cuda/standin/ptx/module.h"

namespace kiln::standin {

/// Decodes a kernel and the functions that it calls. Throws a Failure for anything that it does not know.
Kernel decodeKernel(const Module& module, std::string_view name);

}  // namespace kiln::standin
