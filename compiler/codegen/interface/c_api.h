#pragma once

#include <string>
#include <string_view>

#include "runtime/include/kiln/abi.h"

// The functions that a library exports.

namespace kiln::codegen {

/// Their declarations, for C99 and C++, after the text of the ABI header.
std::string printHeader(const kiln_descriptor& model, std::string_view abiHeader);

/// Their definitions, to follow the text of printDescriptors().
std::string printExports(const kiln_descriptor& model);

}  // namespace kiln::codegen
