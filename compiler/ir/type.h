#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/dtype.h"
#include "compiler/ir/size.h"

namespace kiln::ir {

/// The language allows rank 8. The IR has no limit, since loops and derivatives add axes.
using Shape = std::vector<Size>;
using Axes = std::vector<int>;

Size elementCount(const Shape& shape);
/// Whether the shape is constant and has at most this many elements.
bool hasAtMost(const Shape& shape, int64_t elements);
/// `[B, 10]`.
std::string toString(const Shape& shape);
/// The shape with one more axis in front.
Shape withLeading(const Size& size, Shape shape);
/// first, first + 1, …, end - 1.
Axes axisRange(int first, int end);
/// The axes below `rank` that are not in `axes`.
Axes otherAxes(const Axes& axes, int rank);
/// The axes whose size is not the constant 1.
Axes longAxes(const Shape& shape);
/// The permutation that undoes this one.
Axes inverted(const Axes& permutation);
/// The sizes at those axes.
Shape sizesAt(const Shape& shape, const Axes& axes);

struct Type {
  DType dtype = DType::F64;
  Shape shape;

  int rank() const { return shape.size(); }
  Size bytes() const { return elementCount(shape) * bytesOf(dtype); }
  /// `f32[B, 10]`, or `f32`.
  std::string str() const;

  bool operator==(const Type&) const = default;
};

}  // namespace kiln::ir
