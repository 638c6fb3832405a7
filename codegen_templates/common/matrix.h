#pragma once

#include "codegen_templates/common/types.h"

namespace kn {

/// Strides count elements, and may be zero or negative.
template <class T>
struct Matrix {
  T* data;
  i64 rowStride;
  i64 columnStride;

  [[gnu::always_inline]] T& operator()(i64 row, i64 column) const {
    return data[row * rowStride + column * columnStride];
  }
  /// The part that starts at an element.
  [[gnu::always_inline]] Matrix from(i64 row, i64 column) const {
    return {data + (row * rowStride + column * columnStride), rowStride, columnStride};
  }
  [[gnu::always_inline]] Matrix transposed() const { return {data, columnStride, rowStride}; }
  [[gnu::always_inline]] operator Matrix<const T>() const { return {data, rowStride, columnStride}; }
};

/// A batch of matrices at equal distances.
template <class T>
struct Matrices {
  Matrix<T> first;
  i64 stride;

  [[gnu::always_inline]] Matrix<T> operator[](i64 i) const {
    return {first.data + i * stride, first.rowStride, first.columnStride};
  }
};

/// The operands of a product whose zeros are absolute: a term with such a zero is zero, even if its other
/// factor is infinite or NaN.
struct Guards {
  bool left;
  bool right;

  [[gnu::always_inline]] f64 term(f64 a, f64 b) const {
    return (left && a == 0) || (right && b == 0) ? 0 : a * b;
  }
};

/// What `cholesky` takes the root of. No division follows the last pivot, so a zero must become NaN here.
template <class T>
[[gnu::always_inline]] inline T radicandOf(T pivot) {
  return pivot == T(0) ? T(-1) : pivot;
}

}  // namespace kn
