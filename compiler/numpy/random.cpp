#include "compiler/numpy/random.h"

#include <cmath>
#include <numbers>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"

namespace kiln::numpy {

Array deriveKey(Builder& b, const Array& key, const Array& counter) {
  return apply(b, Op::Hash, key, counter);
}

Array randomUniform(Builder& b, const Array& key, const Shape& shape, DType dtype) {
  if (!isFloat(dtype)) throw b.error("random numbers are f32 or f64, not {}", nameOf(dtype));
  b.requireShape(shape);
  const int digits = infoOf(dtype).digits;
  const Array bits = deriveKey(b, key, Array(b.reshape(b.iota({elementCount(shape)}, 0), shape)));
  Array fraction = apply(b, Op::BitAnd, bits, Array::ofSize((int64_t{1} << digits) - 1));
  // Most vector units convert only 32-bit integers.
  if (digits <= infoOf(DType::I32).digits) fraction = cast(b, fraction, {DType::I32});
  return multiply(b, cast(b, fraction, {dtype}), Array::ofFloat(std::ldexp(1, -digits)));
}

Array randomNormal(Builder& b, const Array& key, const Shape& shape, DType dtype) {
  // Box and Muller's transform.
  const Array u = randomUniform(b, deriveKey(b, key, Array::ofSize(0)), shape, dtype);
  const Array v = randomUniform(b, deriveKey(b, key, Array::ofSize(1)), shape, dtype);
  const Array squaredRadius = multiply(b, apply(b, Op::Log1p, apply(b, Op::Neg, u)), Array::ofFloat(-2));
  return multiply(b, apply(b, Op::Sqrt, squaredRadius),
                  apply(b, Op::Cos, multiply(b, v, Array::ofFloat(2 * std::numbers::pi))));
}

Array dropout(Builder& b, const Array& key, const Array& x, const Array& rate) {
  if (rate.rank() > 0) throw b.error("the rate of `dropout` is a scalar, not {}", rate.str());
  const Array zero = Array::ofSize(0), one = Array::ofSize(1);
  b.assertThat(both(b, lessEqual(b, zero, rate), lessEqual(b, rate, one)),
               "the rate of `dropout` must be from 0 to 1");
  const Array kept = lessEqual(b, cast(b, rate, {DType::F32}), randomUniform(b, key, x.shape(), DType::F32));
  return where(b, kept, multiply(b, x, divide(b, one, subtract(b, one, rate))), zero);
}

}  // namespace kiln::numpy
