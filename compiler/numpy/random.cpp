#include "compiler/numpy/random.h"

#include <cmath>
#include <numbers>

#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/indexing.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"

namespace kiln::numpy {
namespace {

/// Up to here, a Poisson count is sure to fit an i64.
constexpr double kHighestRate = 9e18;

Array randomBits(Builder& b, const Array& key, const Shape& shape) {
  b.requireShape(shape);
  return deriveKey(b, key, Array(b.reshape(b.iota({elementCount(shape)}, 0), shape)));
}

}  // namespace

ir::StoredTensor randomStream() {
  return {kRandomStream, {DType::I64, {2}}, false, {ir::Initializer::Kind::Seed, ir::Literal(DType::I64)}};
}

Array keyOfCall(Builder& b, const Array& stream) {
  const Array seed = take(b, stream, Array::ofSize(0), 0);
  return deriveKey(b, seed, take(b, stream, Array::ofSize(1), 0));
}

Array advancedStream(Builder& b, const Array& stream) {
  return write(b, stream, {Array::ofSize(1)}, Array::ofSize(1), ir::Write::Add);
}

Array deriveKey(Builder& b, const Array& key, const Array& counter) {
  return apply(b, Op::Hash, key, counter);
}

Array randomUniform(Builder& b, const Array& key, const Shape& shape, DType dtype) {
  if (!isFloat(dtype)) throw b.error("random numbers are floats, not {}", nameOf(dtype));
  const int digits = infoOf(dtype).digits;
  const Array bits = randomBits(b, key, shape);
  Array fraction = apply(b, Op::BitAnd, bits, Array::ofSize((int64_t{1} << digits) - 1));
  // Most vector units convert only 32-bit integers.
  if (digits <= infoOf(DType::I32).digits) fraction = cast(b, fraction, {DType::I32});
  return multiply(b, cast(b, fraction, {dtype}), Array::ofFloat(std::ldexp(1, -digits)));
}

Array randomNormal(Builder& b, const Array& key, const Shape& shape, DType dtype) {
  if (isHalf(dtype)) return cast(b, randomNormal(b, key, shape, computedIn(dtype)), {dtype});
  // Box and Muller's transform.
  const Array u = randomUniform(b, deriveKey(b, key, Array::ofSize(0)), shape, dtype);
  const Array v = randomUniform(b, deriveKey(b, key, Array::ofSize(1)), shape, dtype);
  const Array squaredRadius = multiply(b, apply(b, Op::Log1p, apply(b, Op::Neg, u)), Array::ofFloat(-2));
  return multiply(b, apply(b, Op::Sqrt, squaredRadius),
                  apply(b, Op::Cos, multiply(b, v, Array::ofFloat(2 * std::numbers::pi))));
}

Array randomInteger(Builder& b, const Array& key, const Shape& shape, const Array& low, const Array& high) {
  if (!isInteger(low.dtype()) || !isInteger(high.dtype()))
    throw b.error("the bounds of `random_integer` are integers, not {} and {}", low.str(), high.str());
  const Array bits = randomBits(b, key, shape);
  // As values of the IR, the bounds wrap round where they lie more than half of i64's range apart.
  const auto each = [&](const Array& bound) {
    return Array(b.emit(broadcastTo(b, convert(b, bound, kIndex), shape)));
  };
  const Array first = each(low), end = each(high);
  assertAll(b, less(b, first, end), "`low` must be below `high` in `random_integer`");
  return add(b, first, apply(b, Op::DrawBelow, subtract(b, end, first), bits));
}

Array randomGamma(Builder& b, const Array& key, const Array& alpha) {
  const Array zero = Array::ofSize(0), shape = cast(b, alpha, {DType::F64});
  assertAll(b, invert(b, less(b, shape, zero)), "the `alpha` of `random_gamma` cannot be negative");
  // The logarithm of a draw has moderate derivatives even where the draw itself underflows.
  const Array normal = randomNormal(b, key, alpha.shape(), DType::F64);
  const Array draw = apply(b, Op::Exp, apply(b, Op::GammaLogQuantile, shape, normal));
  return cast(b, where(b, equal(b, draw, zero), zero, draw), floatKind(alpha.kind()));
}

Array randomPoisson(Builder& b, const Array& key, const Array& rate) {
  const Array mean = cast(b, rate, {DType::F64});
  const Array isValid =
      both(b, lessEqual(b, Array::ofSize(0), mean), lessEqual(b, mean, Array::ofFloat(kHighestRate)));
  assertAll(b, isValid, "the `rate` of `random_poisson` must be from 0 to 9e18");
  return cast(b, apply(b, Op::DrawPoisson, mean, randomUniform(b, key, rate.shape(), DType::F64)), kIndex);
}

Array randomCategorical(Builder& b, const Array& key, const Array& logits) {
  if (logits.rank() == 0)
    throw b.error("the `logits` of `random_categorical` need an axis of classes, but are {}", logits.str());
  const Axes classes = {logits.rank() - 1};
  const Array scores = cast(b, logits, {DType::F64}), peak = max(b, scores, classes);
  assertAll(b, isFinite(b, peak), "each row of `logits` needs a finite maximum in `random_categorical`");
  // The greatest score wins, once each has Gumbel's noise. That is finite, so -inf never does.
  const Array uniform =
      apply(b, Op::Maximum, randomUniform(b, key, logits.shape(), DType::F64), Array::ofFloat(0x1p-54));
  const Array noise = apply(b, Op::Log, apply(b, Op::Neg, apply(b, Op::Log, uniform)));
  return argmax(b, subtract(b, subtract(b, scores, keepDims(b, peak, classes)), noise), classes);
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
