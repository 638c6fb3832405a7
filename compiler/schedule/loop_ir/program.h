#pragma once

#include <deque>
#include <set>
#include <string>
#include <vector>

#include "compiler/schedule/loop_ir/entry.h"
#include "compiler/schedule/loop_ir/loop_ir.h"
#include "compiler/support/target.h"

namespace kiln::schedule {

/// Routines of `codegen_templates` that are compiled apart from the kernels that call them.
struct RoutineFamily {
  std::string name;  // As its header is named: "matmul", "conv", "pool", "linalg" or "sort".
  ir::DType dtype;

  auto operator<=>(const RoutineFamily&) const = default;
};

/// A scheduled function.
struct Entry {
  std::string name;
  std::vector<std::string> symbols;  // As in `ir::Function::symbols`.
  EntryLayout layout;
  std::set<RoutineFamily> routines;
  uint32_t vendorLibraries = 0;  // The `kn::bitOf` each that it is sure to call.
  Declarations declarations;
  Block body;
  ir::Origin origin;
  Work work;  // What is not in any kernel.
};

struct Program {
  std::deque<Entry> entries;  // One for each function.
  Target target;
};

}  // namespace kiln::schedule
