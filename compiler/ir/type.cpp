#include "compiler/ir/type.h"

#include <algorithm>
#include <numeric>

namespace kiln::ir {

Size elementCount(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), Size(1), std::multiplies<>());
}

bool hasAtMost(const Shape& shape, int64_t elements) {
  double count = 1;
  for (const Size& size : shape) {
    if (!size.isConstant() || size.constantTerm() < 0) return false;
    count *= static_cast<double>(size.constantTerm());
  }
  return count <= static_cast<double>(elements);
}

std::string toString(const Shape& shape) {
  std::string text;
  for (const Size& size : shape) text += (text.empty() ? "" : ", ") + size.str();
  return "[" + text + "]";
}

Shape withLeading(const Size& size, Shape shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

Axes axisRange(int first, int end) {
  Axes axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes otherAxes(const Axes& axes, int rank) {
  Axes others = axisRange(0, rank);
  for (const int axis : axes) std::erase(others, axis);
  return others;
}

Axes longAxes(const Shape& shape) {
  Axes axes = axisRange(0, shape.size());
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

Axes inverted(const Axes& permutation) {
  Axes inverse(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis) inverse[permutation[axis]] = axis;
  return inverse;
}

Shape sizesAt(const Shape& shape, const Axes& axes) {
  Shape sizes;
  for (const int axis : axes) sizes.push_back(shape.at(axis));
  return sizes;
}

std::string Type::str() const { return std::string(nameOf(dtype)) + (shape.empty() ? "" : toString(shape)); }

}  // namespace kiln::ir
