#pragma once

#include <span>
#include <string_view>

namespace kiln::frontend {

inline constexpr std::string_view kLibraryFolder = "std/";
inline constexpr std::string_view kPreludeFolder = "prelude/";

/// A file of Kiln's own, which is compiled in.
struct EmbeddedSource {
  std::string_view name;  // "prelude/layers.kiln", or as it is imported: "std/ode.kiln".
  std::string_view text;

  /// "ode" for "std/ode.kiln", and "" for a file that users do not import.
  std::string_view module() const {
    const std::string_view stem = name.substr(0, name.rfind('.'));
    return stem.rfind('/') == kLibraryFolder.size() - 1 ? stem.substr(kLibraryFolder.size()) : "";
  }
};

std::span<const EmbeddedSource> embeddedSources();

}  // namespace kiln::frontend
