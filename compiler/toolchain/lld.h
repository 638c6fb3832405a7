#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::toolchain {

/// Runs LLD in this process, on objects and shared libraries that are given by their contents. Whatever
/// happens, the process lives on with its own signal handlers; a failure is an InternalError.
void link(const std::vector<std::string>& flags, const std::vector<std::string_view>& inputs,
          const std::string& outputPath);

}  // namespace kiln::toolchain
