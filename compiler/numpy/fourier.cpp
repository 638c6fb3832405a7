#include "compiler/numpy/fourier.h"

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/making.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/shaping.h"

namespace kiln::numpy {
namespace {

ComplexArray withEqualTypes(Builder& b, const ComplexArray& z) {
  const Kind kind = floatKind(promote(b, z.re.kind(), z.im.kind()));
  const Shape shape = broadcastShapes(b, z.re.shape(), z.im.shape());
  return {broadcastTo(b, cast(b, z.re, kind), shape), broadcastTo(b, cast(b, z.im, kind), shape)};
}

Arrays addTransform(Builder& b, Op op, const Arrays& parts, int axis, const Size& length) {
  b.require(length - 1, "a Fourier transform needs at least one point, but has {}", {length});
  ir::Values operands;
  for (const Array& part : parts) operands.push_back(b.emit(part));
  Arrays results;
  for (ir::Value* result : b.addNode(op, std::move(operands), ir::Transform{axis, length})->results)
    results.emplace_back(result, parts.front().weak());
  return results;
}

/// Cut, or padded with zeros.
Array resized(Builder& b, const Array& x, int axis, const Size& length) {
  if (x.shape()[axis] == length) return x;
  const Size kept = minimum(x.shape()[axis], length);
  std::vector<Padding> widths(x.rank());
  widths[axis].after = length - kept;
  return pad(b, x.rearranged(b.slice(x.value(), axis, 0, kept)), widths, Array::ofSize(0));
}

}  // namespace

ComplexArray fft(Builder& b, const ComplexArray& signal, const Axes& axes) {
  ComplexArray z = withEqualTypes(b, signal);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const Arrays parts = addTransform(b, Op::Fft, {z.re, z.im}, *axis, z.re.shape()[*axis]);
    z = {parts[0], parts[1]};
  }
  return z;
}

ComplexArray ifft(Builder& b, const ComplexArray& spectrum, const Axes& axes) {
  const auto [im, re] = fft(b, {spectrum.im, spectrum.re}, axes);
  const Array scale = divide(b, Array::ofFloat(1), Array::ofSize(elementCount(sizesAt(re.shape(), axes))));
  return {multiply(b, re, scale), multiply(b, im, scale)};
}

ComplexArray rfft(Builder& b, const Array& signal, int axis) {
  const Arrays parts = addTransform(b, Op::Rfft, {asFloat(b, signal)}, axis, signal.shape()[axis]);
  return {parts[0], parts[1]};
}

Array irfft(Builder& b, const ComplexArray& spectrum, const Size& length, int axis) {
  b.require(length - 1, "`n` must be at least 1, but is {}", {length});
  const auto [re, im] = withEqualTypes(b, spectrum);
  Shape alongAxis(re.rank() - axis, 1);
  const Size bins = alongAxis.front() = ir::Transform{axis, length}.bins();
  // A bin stands for its mirror image too, unless it is its own.
  const Array twice = multiply(b, positions(b, alongAxis, 0), Array::ofSize(2)), n = Array::ofSize(length);
  const Array isOwnImage = either(b, equal(b, twice, Array::ofSize(0)), equal(b, twice, n));
  const Array weights =
      where(b, isOwnImage, divide(b, Array::ofFloat(1), n), divide(b, Array::ofFloat(2), n));
  const auto weighted = [&](const Array& part) { return multiply(b, resized(b, part, axis, bins), weights); };
  Array signal = addTransform(b, Op::RfftAdjoint, {weighted(re), weighted(im)}, axis, length).front();
  checkLimits(b, signal.type());
  return signal;
}

}  // namespace kiln::numpy
