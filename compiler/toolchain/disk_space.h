#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kiln::toolchain {

/// Throws std::filesystem::filesystem_error unless the folder of `path` can take another file, as large as
/// what is linked from `inputs`. LLVM must not be the one to find out: to LLD, which writes through a
/// mapping, a full disk is a SIGBUS, and to the writer of archives it is a fatal error.
void requireSpaceBeside(const std::string& path, std::span<const std::string_view> inputs);

}  // namespace kiln::toolchain
