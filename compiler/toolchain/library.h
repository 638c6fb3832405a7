#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/toolchain/clang.h"

// From a model's C++ to a library, with the help of what was compiled when Kiln was built.

namespace kiln::toolchain {

/// The units' objects, compiled side by side unless Kiln has them ready. The slowest should come first.
std::vector<std::string> compileAll(std::span<const Unit> units);

/// Links objects with the shell into a library that needs only glibc.
void linkSharedLibrary(std::span<const std::string> objects, Architecture architecture,
                       const std::string& soname, const std::string& path);

/// The same as an archive. Only the exported symbols are global, so any number of models link into one
/// program.
void linkStaticLibrary(std::span<const std::string> objects, Architecture architecture,
                       const std::string& path);

}  // namespace kiln::toolchain
