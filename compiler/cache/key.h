#pragma once

#include <optional>
#include <span>
#include <string>

#include "compiler/include/kiln/compile_options.h"

namespace kiln::cache {

/// A hash of all that decides a model's library: the names and contents of `files`, which the model reads,
/// the options, this CPU and this build of Kiln. Nothing if one of them cannot be known.
std::optional<std::string> keyOf(const ModelSource& source, std::span<const std::string> files,
                                 const CompileOptions& options);

}  // namespace kiln::cache
