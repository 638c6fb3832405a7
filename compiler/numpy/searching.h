#pragma once

#include "compiler/numpy/builder.h"

/// Finding the largest elements, and places in a sorted vector. NaN is larger than any number.
namespace kiln::numpy {

/// The places of the k largest along the last axis, in descending order, and the lowest first among ties.
Array argTopK(Builder& b, const Array& x, const Size& k);

enum class Side : uint8_t { Left, Right };

/// Where each element of `x` would go in `sorted`: on that side of its equals.
Array searchSorted(Builder& b, const Array& sorted, const Array& x, Side side);

/// The line through the `knots` and their `values`, at each `x`. Beyond the ends it is `left` and `right`, or
/// else the value at that end.
Array interpolate(Builder& b, const Array& x, const Array& knots, const Array& values,
                  const std::optional<Array>& left, const std::optional<Array>& right);

}  // namespace kiln::numpy
