#pragma once

#include <string>
#include <vector>

namespace kiln::driver {

/// The functions in C++, CUDA, LLVM IR, assembly or PTX whose symbols hold one of the names, with their
/// comments.
std::string excerptFunctions(const std::string& listing, const std::vector<std::string>& names);

}  // namespace kiln::driver
