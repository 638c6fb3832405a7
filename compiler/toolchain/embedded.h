#pragma once

#include <span>
#include <string_view>

// Files that are compiled into Kiln, so that it needs none where it runs.

namespace kiln::toolchain {

struct EmbeddedFile {
  std::string_view path;
  std::string_view contents;  ///< A zero byte follows them.
};

/// What generated code may include, by its path in the repository.
std::span<const EmbeddedFile> embeddedHeaders();

/// What every library is linked with: `ARCHITECTURE/shell.o` and the stand-ins for glibc.
std::span<const EmbeddedFile> prebuiltFiles();

}  // namespace kiln::toolchain
