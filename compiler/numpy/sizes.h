#pragma once

#include <optional>

#include "compiler/numpy/array.h"

namespace kiln::numpy {

/// Whether the size is negative once all its dims are large, whichever of them is the largest.
bool negativeForLargeDims(const Size& size);

/// The size that two axes share, if they do. An empty range has the length `maximum(T - 1, 0)`, which counts
/// as `T - 1`: `fit` checks at each call that it is.
std::optional<Size> commonSize(const Size& a, const Size& b);

/// Whether the size has no quotient, minimum or maximum in it.
bool isPolynomial(const Size& size);

/// An elementwise operation on two integers or conditions that are known as sizes, if its result can be too.
std::optional<Array> applyToSizes(Op op, const Array& a, const Array& b);

/// What is known about the result of an elementwise operation on two i64 arrays.
std::optional<Bounds> boundsOf(Op op, const Array& a, const Array& b);

}  // namespace kiln::numpy
