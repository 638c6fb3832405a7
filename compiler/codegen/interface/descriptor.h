#pragma once

#include <string>
#include <vector>

#include "runtime/include/kiln/abi.h"

namespace kiln::codegen {

/// A model as compiled for one instruction set.
struct Variant {
  const kiln_descriptor* descriptor;
  std::vector<std::string> entrySymbols;
};

/// C++ that holds the variants' tables, and defines `descriptor()` to give the first that this CPU can run.
/// The bytes from which state is filled are taken from a file when it is compiled.
std::string printDescriptors(const std::vector<Variant>& variants, const std::string& patternsPath,
                             const std::string& tablesPath);

}  // namespace kiln::codegen
