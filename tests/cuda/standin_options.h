#pragma once

#include "compiler/include/kiln/compile_options.h"

namespace kiln {

/// Options that build for the stand-in, which runs PTX and so needs no cubin.
inline CompileOptions forStandIn(CompileOptions options = {}) {
  options.target = "cuda";
  options.cudaArchitectures = {"compute_80"};
  return options;
}

}  // namespace kiln
