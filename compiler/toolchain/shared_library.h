#pragma once

#include <span>
#include <string>

#include "compiler/toolchain/cpu.h"

namespace kiln::toolchain {

/// Links objects with the shell into a library that needs only glibc.
void linkSharedLibrary(std::span<const std::string> objects, Architecture architecture,
                       const std::string& soname, const std::string& path);

}  // namespace kiln::toolchain
