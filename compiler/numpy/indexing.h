#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

struct Slice {
  std::optional<Size> start;
  std::optional<Size> stop;
  int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

using Index = std::variant<Array, Slice, NewAxis, Ellipsis>;
using Indices = std::vector<Index>;

/// The positions that a slice takes from an axis.
struct Stride {
  Size start;
  int64_t step = 1;
  Size length;
};

Stride resolveSlice(Builder& b, const Slice& slice, const Size& axisSize);

/// `x[indices]`
Array read(Builder& b, const Array& x, const Indices& indices);
/// `x` with that part set or added to.
Array write(Builder& b, const Array& x, const Indices& indices, const Array& part, ir::Write how);

/// `x[:, …, :, index]`, with the index at that axis.
Array take(Builder& b, const Array& x, const Index& index, int axis);
Array takeAlongAxis(Builder& b, const Array& x, const Array& indices, int axis);
Array dynamicSlice(Builder& b, const Array& x, const Array& start, const Size& length, int axis);

}  // namespace kiln::numpy
