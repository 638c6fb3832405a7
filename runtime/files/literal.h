#pragma once

#include "runtime/files/stored_array.h"

namespace kiln::runtime {

/// Whether `text` is a number or a list in brackets, as opposed to a file's name.
bool isLiteral(std::string_view text);

/// Reads `0.1`, `true` or `[[1, 2], [3, 4]]`. Messages call it `name`.
StoredArray parseLiteral(const std::string& name, std::string_view text, DType dtype);

}  // namespace kiln::runtime
