#pragma once

#include <optional>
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

/// The shell and the stand-ins for glibc, by architecture; and common routines, by instruction set.
std::span<const EmbeddedFile> prebuiltFiles();

/// The HTML, styles and scripts of the page that `kiln inspect` writes.
std::span<const EmbeddedFile> pageFiles();

inline std::optional<std::string_view> findFile(std::span<const EmbeddedFile> files, std::string_view path) {
  for (const EmbeddedFile& file : files) {
    if (file.path == path) return file.contents;
  }
  return std::nullopt;
}

}  // namespace kiln::toolchain
