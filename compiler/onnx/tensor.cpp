#include "compiler/onnx/tensor.h"

#include <cmath>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/linear_algebra.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"

namespace kiln::onnx {
namespace {

/// The shape with 1 at every other axis.
Shape lineThrough(const Shape& shape, int axis) {
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return line;
}

}  // namespace

const Size& Tensor::extent(int axis) const { return shape()[normalizeAxis(*b_, axis, rank())]; }

Tensor Tensor::as(DType dtype) const { return with(cast(*b_, *this, {dtype})); }

Tensor Tensor::reshaped(Shape shape) const { return with(reshape(*b_, *this, std::move(shape))); }

Tensor Tensor::transposed(const Axes& axes) const { return with(transpose(*b_, *this, axes)); }

Tensor Tensor::withAxisMoved(int from, int to) const {
  return with(
      rearranged(b_->moveAxis(value(), normalizeAxis(*b_, from, rank()), normalizeAxis(*b_, to, rank()))));
}

Tensor Tensor::withNewAxis(int axis) const {
  return with(keepDims(*b_, *this, {normalizeAxis(*b_, axis, rank() + 1)}));
}

Tensor Tensor::at(const numpy::Index& index, int axis) const {
  return with(take(*b_, *this, index, normalizeAxis(*b_, axis, rank())));
}

Tensor Tensor::part(int axis, const Size& start, const Size& length) const {
  for (const Size& margin : {start, length, extent(axis) - start - length})
    b_->require(margin, "{} elements from place {} do not fit an axis of size {}",
                {length, start, extent(axis)});
  return with(rearranged(b_->slice(value(), normalizeAxis(*b_, axis, rank()), start, length)));
}

Tensor Tensor::fitted(const Shape& wanted) const {
  if (!commonShape(*b_, shape(), wanted))
    throw b_->error("{} should have the shape {}", str(), toString(wanted));
  return with(fit(*b_, *this, wanted));
}

Tensor Tensor::alignedWith(const Tensor& x, int axis) const {
  return reshaped(lineThrough(x.shape(), normalizeAxis(*b_, axis, x.rank())));
}

Tensor Tensor::positions(int axis) const {
  const int along = normalizeAxis(*b_, axis, rank());
  return with(numpy::positions(*b_, lineThrough(shape(), along), along));
}

Tensor map(Op op, const Tensor& x) { return x.with(apply(x.builder(), op, x)); }

Tensor map(Op op, const Term& x, const Term& y) {
  numpy::Builder* b = x.b ? x.b : y.b;
  if (!b) throw InternalError("a formula needs a tensor");
  return {*b, apply(*b, op, x.array, y.array)};
}

Tensor where(const Tensor& condition, const Term& then, const Term& otherwise) {
  return condition.with(numpy::where(condition.builder(), condition, then.array, otherwise.array));
}

Tensor matmul(const Tensor& x, const Array& y) { return x.with(numpy::matmul(x.builder(), x, y)); }

Tensor truncatedQuotient(const Tensor& x, const Term& y) {
  const Tensor floor = map(Op::FloorDiv, x, y);
  return where((floor < 0) & notEqual(floor * y, x), floor + 1, floor);
}

Tensor saturated(const Tensor& x, double low, double high, DType dtype) {
  return where(x > low, where(x < high, x, high), low).as(dtype);
}

Tensor saturated(const Tensor& x, DType dtype) {
  const double end = std::ldexp(1, infoOf(dtype).digits);
  const bool isSigned = ir::Literal::ofInteger(dtype, -1).integerAt(0) < 0;
  return saturated(x, isSigned ? -end : 0, end - 1, dtype);
}

Tensor sumOver(const Tensor& x, const Axes& axes) {
  return x.with(keepDims(x.builder(), sum(x.builder(), x, axes), axes));
}

Tensor meanOver(const Tensor& x, const Axes& axes) {
  return x.with(keepDims(x.builder(), mean(x.builder(), x, axes), axes));
}

}  // namespace kiln::onnx
