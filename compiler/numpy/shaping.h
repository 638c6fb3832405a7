#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

struct Padding {
  Size before;
  Size after;
};

/// One size may be -1.
Array reshape(Builder& b, const Array& x, Shape shape);
Array transpose(Builder& b, const Array& x, const Axes& axes);
/// Reverses the axes.
Array transpose(Builder& b, const Array& x);
Array swapAxes(Builder& b, const Array& x, int first, int second);
Array transposeMatrices(Builder& b, const Array& x);
Array squeeze(Builder& b, const Array& x, const Axes& axes);

/// These take at least one part.
Array concatenate(Builder& b, const Arrays& parts, int axis);
Array stack(Builder& b, const Arrays& parts, int axis);
Arrays split(Builder& b, const Array& x, int64_t count, int axis);

Array repeat(Builder& b, const Array& x, const Size& count, int axis);
Array tile(Builder& b, const Array& x, Shape counts);
Array flip(Builder& b, const Array& x, const Axes& axes);
Array roll(Builder& b, const Array& x, const Array& shift, int axis);
Array pad(Builder& b, const Array& x, const std::vector<Padding>& widths, const Array& value);

/// These work on the last two axes, and `k` counts diagonals upwards from the main one.
Array diagonal(Builder& b, const Array& x, int64_t k);
Array triangle(Builder& b, const Array& x, ir::Triangle kept, const Array& k);
/// A matrix from its diagonal, or the other way round.
Array diag(Builder& b, const Array& x, int64_t k);

void requireMatrix(const Builder& b, const Array& x);

}  // namespace kiln::numpy
