#pragma once

#include <span>
#include <string_view>

namespace kiln::frontend {

/// A file of Kiln's own, which is compiled in.
struct EmbeddedSource {
  std::string_view name;  // "prelude.kiln", or as it is imported: "std/ode.kiln".
  std::string_view text;
};

std::span<const EmbeddedSource> embeddedSources();

}  // namespace kiln::frontend
