#pragma once

#include <cstdint>
#include <string_view>
#include <variant>

#include "compiler/support/source.h"

namespace kiln::frontend {

/// The value of a number written as in Python. The sign is part of it so that the least i64 can be written.
std::variant<int64_t, double> readNumber(std::string_view text, bool negative, Span span);

}  // namespace kiln::frontend
