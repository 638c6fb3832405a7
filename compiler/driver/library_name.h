#pragma once

#include <string>

#include "compiler/driver/compile.h"

namespace kiln::driver {

/// The prefix of the symbols of the library at `path`: a C identifier.
std::string libraryName(const std::string& path, const LibraryOptions& options);

}  // namespace kiln::driver
