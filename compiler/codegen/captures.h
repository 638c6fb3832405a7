#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/loop_ir.h"

namespace kiln::codegen {

/// What a block takes from around it, in order of first use: the parameters of the function that it becomes.
struct Captures {
  struct BufferUse {
    const schedule::Buffer* buffer;
    bool writes;
  };
  std::vector<BufferUse> buffers;
  std::vector<std::string> symbols;
  bool frame = false;
};

Captures capturesOf(const schedule::Block& block);

}  // namespace kiln::codegen
