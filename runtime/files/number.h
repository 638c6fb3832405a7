#pragma once

#include <string_view>

#include "runtime/tensor.h"

namespace kiln::runtime {

/// Whether `text` is a decimal number, `inf`, `nan`, `true` or `false`.
bool isNumber(std::string_view text);

enum class Parsed {
  Fits,
  RoundedInteger,  ///< An integer with more digits than the float dtype holds. The nearest value was stored.
  Overflows,       ///< A finite number beyond the range of the float dtype.
  DoesNotFit,
  NotANumber,
};

/// Stores the number that `text` spells as one element of `dtype`.
Parsed parseNumber(std::string_view text, DType dtype, std::byte* out);

}  // namespace kiln::runtime
