#pragma once

#include <string>

namespace kiln::toolchain {

/// Wraps an object file in an archive, with its hidden symbols made local.
void replaceObjectByArchive(const std::string& path);

}  // namespace kiln::toolchain
