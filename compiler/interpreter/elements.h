#pragma once

#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "compiler/ir/literal.h"

/// Reaching the elements of literals.
namespace kiln::interpreter {

/// A shape, or a position in one.
using Index = std::vector<int64_t>;

inline int64_t countOf(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

inline Index pick(const Index& index, const ir::Axes& axes) {
  Index picked;
  for (int axis : axes) picked.push_back(index[axis]);
  return picked;
}

/// The row-major place of a position, or -1 if it lies outside the shape.
inline int64_t placeOf(const Index& index, std::span<const int64_t> shape) {
  int64_t place = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) return -1;
    place = place * shape[axis] + index[axis];
  }
  return place;
}

/// Calls `visit(index, place)` for each position, in row-major order.
template <class Visit>
void forEachIndex(const Index& shape, const Visit& visit) {
  Index index(shape.size());
  for (int64_t place = 0, count = countOf(shape); place < count; ++place) {
    visit(index, place);
    for (int axis = shape.size() - 1; axis >= 0; --axis) {
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

/// Copies consecutive elements between literals of one dtype, bit for bit.
inline void copyElements(ir::Literal& to, int64_t toPlace, const ir::Literal& from, int64_t fromPlace,
                         int64_t count = 1) {
  if (count == 0) return;
  const int64_t width = ir::bytesOf(to.dtype());
  std::memcpy(&to.mutableBytes()[toPlace * width], &from.bytes()[fromPlace * width], count * width);
}

/// The types in which sums and products accumulate: one that is wider than any float, and one that wraps.
using WideFloat = long double;
using WideInteger = uint64_t;

template <class Wide>
Wide wideAt(const ir::Literal& x, int64_t place) {
  if constexpr (std::is_same_v<Wide, WideFloat>) return x.floatAt(place);
  return x.integerAt(place);
}

inline void setWide(ir::Literal& x, int64_t place, WideFloat value) { x.setFloat(place, value); }
inline void setWide(ir::Literal& x, int64_t place, WideInteger value) { x.setInteger(place, value); }

/// Calls `compute` with a zero of the type in which `dtype` accumulates.
template <class Compute>
void withWideType(ir::DType dtype, const Compute& compute) {
  ir::isFloat(dtype) ? compute(WideFloat{}) : compute(WideInteger{});
}

}  // namespace kiln::interpreter
