#include "compiler/numpy/integers.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/expr.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {
namespace {

/// Leaves room for an estimate's rounding, and for the sum of two.
constexpr double kLargestExact = 0x1p125;

Int128 exactPower(Int128 base, Int128 exponent) {
  if (exponent == 0) return 1;
  const Int128 root = exactPower(base, exponent / 2);
  return exponent % 2 == 0 ? root * root : root * root * base;
}

Int128 exactQuotient(Int128 a, Int128 b) { return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }

void refuseIfTooLarge(const Builder& b, double estimate) {
  if (std::abs(estimate) > kLargestExact)
    throw b.error("this integer is too large to be exact: compute it in floats, as in `10.0 ** 40`");
}

std::optional<Array> applyToWide(const Builder& b, Op op, Int128 x, Int128 y) {
  const auto first = static_cast<double>(x), second = static_cast<double>(y);
  switch (op) {
    case Op::Add: refuseIfTooLarge(b, first + second); return Array::ofInteger(x + y);
    case Op::Sub: refuseIfTooLarge(b, first - second); return Array::ofInteger(x - y);
    case Op::Mul: refuseIfTooLarge(b, first * second); return Array::ofInteger(x * y);
    case Op::Pow:
      if (y < 0) return std::nullopt;
      refuseIfTooLarge(b, std::pow(first, second));
      return Array::ofInteger(exactPower(x, y));
    case Op::FloorDiv: return Array::ofInteger(y == 0 ? 0 : exactQuotient(x, y));
    case Op::Mod: return Array::ofInteger(y == 0 ? 0 : x - y * exactQuotient(x, y));
    case Op::Maximum: return Array::ofInteger(std::max(x, y));
    case Op::Minimum: return Array::ofInteger(std::min(x, y));
    case Op::BitAnd: return Array::ofInteger(x & y);
    case Op::BitOr: return Array::ofInteger(x | y);
    case Op::BitXor: return Array::ofInteger(x ^ y);
    case Op::Equal: return Array::ofBool(x == y);
    case Op::NotEqual: return Array::ofBool(x != y);
    case Op::Less: return Array::ofBool(x < y);
    case Op::LessEqual: return Array::ofBool(x <= y);
    default: return std::nullopt;
  }
}

/// The largest magnitude among the elements, if that is known while compiling.
std::optional<double> largestMagnitude(const Array& x) {
  const std::optional<Bounds> bounds = x.bounds();
  if (!bounds || !bounds->low.isConstant() || !bounds->high.isConstant()) return std::nullopt;
  return std::max(-static_cast<double>(bounds->low.constantTerm()),
                  static_cast<double>(bounds->high.constantTerm()));
}

/// A square is left to wrap as the product that it is, which no dim's does.
bool mayOverflow(const Array& base, const Array& exponent) {
  const std::optional<double> largest = largestMagnitude(base), highest = largestMagnitude(exponent);
  if (largest.value_or(2) <= 1 || highest.value_or(3) <= 2) return false;
  return !largest || !highest || std::pow(*largest, *highest) >= 0x1p62;
}

/// A product of different dims is taken to fit, as the count of a tensor's elements does.
bool mayLeaveI64(const Size& size) {
  constexpr double kLargeDim = 0x1p28;
  return std::ranges::any_of(size.terms(), [](const Size::Term& term) {
    double bound = std::abs(static_cast<double>(term.coefficient)) * kLargeDim;
    for (size_t i = 1; i < term.factors.size(); ++i)
      if (*term.factors[i] == *term.factors[i - 1]) bound *= kLargeDim;
    return bound >= 0x1p62;
  });
}

}  // namespace

std::optional<Array> applyExactly(const Builder& b, Op op, const Array& x, const Array& y) {
  const std::optional<Int128> first = x.exactInteger(), second = y.exactInteger();
  if (first && second) return applyToWide(b, op, *first, *second);
  const Array& wide = first ? x : y;
  const Array& other = first ? y : x;
  const bool givesInteger = op != Op::Div && !isComparison(op) && infoOf(op).domain != ir::Domain::Floats;
  if (wide.isBeyondI64() && isInteger(other.dtype()) && givesInteger)
    throw b.error("{} does not fit {}: write it as a float", *wide.exactInteger(), nameOf(other.dtype()));
  return std::nullopt;
}

bool givesFractions(const Array& exponent) {
  const std::optional<Bounds> bounds = exponent.bounds();
  return bounds && provablyAtMost(bounds->high, 0) && negativeForLargeDims(bounds->low);
}

void checkPower(Builder& b, const Array& base, const Array& exponent, const Array& power) {
  const std::optional<Bounds> bounds = exponent.bounds();
  const bool isUnit = base.size() && (*base.size() == 1 || *base.size() == -1);
  if (!isUnit && !(bounds && b.knownNonNegative(bounds->low))) {
    const Array isNatural = lessEqual(b, Array::ofSize(0), exponent);
    assertAll(b, either(b, isNatural, equal(b, apply(b, Op::Abs, base), Array::ofSize(1))),
              "a negative power of an integer is no integer: make the base a float, as in `2.0 ** k`");
  }
  if (power.weak() && mayOverflow(base, exponent)) {
    checkUnwrapped(b, power, apply(b, Op::Pow, asFloat(b, base), exponent),
                   "this power does not fit i64: make the base a float, as in `2.0 ** k`");
  }
}

void checkUnwrapped(Builder& b, const Array& result, const Array& estimate, const std::string& message) {
  // Wrapping takes a multiple of 2 ** 64 off, which dwarfs the estimate's error.
  // An estimate of NaN is an overflow times 0.
  const Array error = apply(b, Op::Abs, subtract(b, estimate, result));
  assertAll(b, invert(b, lessEqual(b, Array::ofFloat(0x1p62), error)), message);
}

ir::Value* sizeAsFloat(Builder& b, const Size& size, DType dtype) {
  if (!mayLeaveI64(size)) return b.cast(b.sizeValue(size), dtype);
  const auto real = [&](const Size& part) { return ir::Expr(b, b.cast(b.sizeValue(part), DType::F64)); };
  ir::Expr estimate = real(size.constantTerm());
  for (const Size::Term& term : size.terms()) {
    ir::Expr product = real(term.coefficient);
    for (const Size::AtomPtr& atom : term.factors)
      product = product * real(Size::fromTerms(0, {{1, {atom}}}));
    estimate = estimate + product;
  }
  // Wrapped terms still add up exactly if their sum fits.
  const ir::Expr exact = real(size);
  return b.cast(where(less(ir::apply(Op::Abs, {estimate - exact}), 0x1p62), exact, estimate).value(), dtype);
}

}  // namespace kiln::numpy
