#pragma once

#include <string>

namespace kiln::toolchain {

/// Lays out generated C++ or CUDA with Clang's formatter. Comments, directives and tables of numbers stay as
/// they are.
std::string formatCode(const std::string& code);

}  // namespace kiln::toolchain
