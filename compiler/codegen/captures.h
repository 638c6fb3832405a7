#pragma once

#include <span>
#include <vector>

#include "compiler/schedule/loop_ir/loop_ir.h"

namespace kiln::codegen {

struct AtomLess {
  bool operator()(const ir::Size::AtomPtr& a, const ir::Size::AtomPtr& b) const { return a != b && *a < *b; }
};

/// What a kernel takes from around it, in order of first use: the parameters of the function that it becomes.
struct Captures {
  struct BufferUse {
    const schedule::Buffer* buffer;
    bool writes;
    size_t statement;  // The first that uses it.
  };
  std::vector<BufferUse> buffers;
  /// Symbols, and formulas of them that the caller can work out once.
  std::vector<ir::Size::AtomPtr> sizes;
  bool frame = false;
};

Captures capturesOf(const schedule::Launch& launch);
Captures capturesOf(std::span<const schedule::Statement> statements);

/// The function of `codegen_templates` that works out an atom which is no symbol.
const char* functionOf(const ir::Size::Atom& formula);

}  // namespace kiln::codegen
