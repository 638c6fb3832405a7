#pragma once

#include <string_view>

namespace kiln::cache {

/// The linker's hash of the program or library that holds this compiler; empty if it has none.
/// Unlike its file, this cannot change while the process runs.
std::string_view buildId();

}  // namespace kiln::cache
