#pragma once

#include "compiler/numpy/builder.h"

namespace kiln::numpy {

/// The integers from `start` towards `stop`.
struct Range {
  Size start;
  Size stop;
  Size step = 1;

  Size length(Builder& b) const;
  /// The weak integers at some positions, each of which is below the length.
  Array at(Builder& b, const Array& positions) const;
  bool operator==(const Range&) const = default;
};

/// The length of a range whose bounds are integer scalars that may be data.
Array countSteps(Builder& b, const Array& start, const Array& stop, const Array& step);
/// The most that this can be. It is unbounded unless the ends have bounds, as the indices of other loops do.
Size mostSteps(const Array& start, const Array& stop, const Array& step);

/// Each element's position along one axis, as a weak integer.
Array positions(Builder& b, const Shape& shape, int axis);

Array full(Builder& b, const Shape& shape, const Array& value);
Array zeros(Builder& b, const Shape& shape, Kind kind);
/// Ones on the diagonal that is `k` above the main one.
Array eye(Builder& b, const Size& n, Kind kind, const Array& k = Array::ofSize(0));
Array arange(Builder& b, const Range& range);
Array arange(Builder& b, double start, double stop, double step);
Array linspace(Builder& b, const Array& first, const Array& last, const Size& n);
Array oneHot(Builder& b, const Array& indices, const Size& n, Kind kind);

}  // namespace kiln::numpy
