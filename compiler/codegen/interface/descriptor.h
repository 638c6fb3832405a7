#pragma once

#include <string>
#include <vector>

#include "compiler/codegen/table_pool.h"
#include "runtime/include/kiln/abi.h"

namespace kiln::codegen {

/// A model as compiled for one instruction set.
struct Variant {
  const kiln_descriptor* descriptor;
  std::vector<std::string> entrySymbols;
};

/// C++ that holds the variants' tables, and defines `descriptor()` to give the first that this CPU can run.
/// It follows the definitions of `kiln_tables` and, unless they are external, of `kiln_weights`.
std::string printDescriptors(const std::vector<Variant>& variants, TablePool& tables);

}  // namespace kiln::codegen
