#pragma once

#include <string>

namespace kiln::driver {

/// The functions of a listing, in C++, LLVM IR or assembly, that are named after a kernel.
std::string excerptKernel(const std::string& listing, const std::string& kernel);

}  // namespace kiln::driver
