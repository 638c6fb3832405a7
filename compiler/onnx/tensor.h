#pragma once

#include "compiler/numpy/indexing.h"

namespace kiln::onnx {

using numpy::Array;
using numpy::Arrays;
using numpy::Axes;
using numpy::DType;
using numpy::Op;
using numpy::Shape;
using numpy::Size;

/// An array with the builder that continues from it, so that an operator reads like its formula.
class Tensor : public Array {
 public:
  Tensor(numpy::Builder& b, Array array) : Array(std::move(array)), b_(&b) {}

  numpy::Builder& builder() const { return *b_; }
  /// Another array with the same builder.
  Tensor with(Array array) const { return {*b_, std::move(array)}; }

  /// Here and below, a negative axis counts from the end.
  const Size& extent(int axis) const;
  Tensor as(DType dtype) const;
  Tensor reshaped(Shape shape) const;
  Tensor transposed(const Axes& axes) const;
  Tensor withAxisMoved(int from, int to) const;
  /// With an axis of size 1 at that place in the result.
  Tensor withNewAxis(int axis) const;
  Tensor at(const numpy::Index& index, int axis = 0) const;
  Tensor at(const Size& index, int axis = 0) const { return at(Array::ofSize(index), axis); }
  /// A range that must fit the axis.
  Tensor part(int axis, const Size& start, const Size& length) const;
  /// Checks at each call that this is its shape, unless that is plain now.
  Tensor fitted(const Shape& shape) const;
  /// This tensor's elements along one axis of `x`, in a shape that broadcasts to that of `x`.
  Tensor alignedWith(const Tensor& x, int axis) const;
  /// The positions along one axis, in a shape that broadcasts to this tensor's.
  Tensor positions(int axis) const;

 private:
  numpy::Builder* b_;
};

/// An operand of a formula, at least one of which is a tensor. A number takes the dtype of what it meets.
struct Term {
  Term(const Tensor& tensor) : array(tensor), b(&tensor.builder()) {}
  Term(Array array) : array(std::move(array)) {}
  Term(double number) : array(Array::ofFloat(number)) {}
  Term(Size size) : array(Array::ofSize(std::move(size))) {}
  Term(int64_t number) : Term(Size(number)) {}
  Term(int number) : Term(Size(number)) {}

  Array array;
  numpy::Builder* b = nullptr;
};

Tensor map(Op op, const Tensor& x);
Tensor map(Op op, const Term& x, const Term& y);
Tensor where(const Tensor& condition, const Term& then, const Term& otherwise);
Tensor matmul(const Tensor& x, const Array& y);

inline Tensor operator-(const Tensor& x) { return map(Op::Neg, x); }
inline Tensor operator+(const Term& x, const Term& y) { return map(Op::Add, x, y); }
inline Tensor operator-(const Term& x, const Term& y) { return map(Op::Sub, x, y); }
inline Tensor operator*(const Term& x, const Term& y) { return map(Op::Mul, x, y); }
inline Tensor operator/(const Term& x, const Term& y) { return map(Op::Div, x, y); }
inline Tensor operator&(const Term& x, const Term& y) { return map(Op::BitAnd, x, y); }
inline Tensor operator|(const Term& x, const Term& y) { return map(Op::BitOr, x, y); }
inline Tensor operator<(const Term& x, const Term& y) { return map(Op::Less, x, y); }
inline Tensor operator<=(const Term& x, const Term& y) { return map(Op::LessEqual, x, y); }
inline Tensor operator>(const Term& x, const Term& y) { return map(Op::Less, y, x); }
inline Tensor operator>=(const Term& x, const Term& y) { return map(Op::LessEqual, y, x); }
inline Tensor equal(const Term& x, const Term& y) { return map(Op::Equal, x, y); }
inline Tensor notEqual(const Term& x, const Term& y) { return map(Op::NotEqual, x, y); }
inline Tensor clamp(const Tensor& x, const Term& low, const Term& high) {
  return map(Op::Minimum, map(Op::Maximum, x, low), high);
}

/// Of integers, rounded towards zero.
Tensor truncatedQuotient(const Tensor& x, const Term& y);

/// Whole floats as integers within a range, by default the dtype's. NaN becomes the lowest, as in ONNX
/// Runtime.
Tensor saturated(const Tensor& x, double low, double high, DType dtype);
Tensor saturated(const Tensor& x, DType dtype);

/// These keep the axes, with size 1.
Tensor sumOver(const Tensor& x, const Axes& axes);
Tensor meanOver(const Tensor& x, const Axes& axes);

}  // namespace kiln::onnx
