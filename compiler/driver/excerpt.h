#pragma once

#include <string>
#include <vector>

namespace kiln::driver {

/// The functions in C++, CUDA, LLVM IR, assembly or PTX whose symbols hold one of the names, with their
/// comments.
std::string excerptFunctions(const std::string& listing, const std::vector<std::string>& names);

/// The functions that hold the parts of merged kernels, from the CUDA source of those.
std::vector<std::string> partsCalledIn(const std::string& kernels);

}  // namespace kiln::driver
