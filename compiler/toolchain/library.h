#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/toolchain/clang.h"
#include "compiler/toolchain/payload.h"

// From a model's C++ to a library, with the help of what was compiled when Kiln was built.

namespace kiln::toolchain {

inline constexpr std::string_view kCpuShell = "cpu_shell.o";
inline constexpr std::string_view kCudaShell = "cuda_shell.o";

/// The units' objects, compiled side by side unless Kiln has them ready. The slowest should come first.
std::vector<std::string> compileAll(std::span<const Unit> units);

/// Links objects with a shell into a library that needs only glibc. A full disk is a filesystem_error.
void linkSharedLibrary(std::span<const std::string> objects, Architecture architecture,
                       std::string_view shell, const std::string& soname, const std::string& path,
                       const Payload& payload = {});

/// The same as an archive. Only the exported symbols are global, so any number of models link into one
/// program.
void linkStaticLibrary(std::span<const std::string> objects, Architecture architecture,
                       std::string_view shell, const std::string& path, const Payload& payload = {});

}  // namespace kiln::toolchain
