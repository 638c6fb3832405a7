#pragma once

#include <string_view>

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// The formula names its output, as in "bij,bjk->bik", and may use `...`.
Array einsum(Builder& b, std::string_view formula, const Arrays& operands);

}  // namespace kiln::numpy
