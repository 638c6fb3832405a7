#include "compiler/numpy/elementwise.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/ir/expr.h"
#include "compiler/numpy/integers.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"

namespace kiln::numpy {
namespace {

Array integer(int64_t number) { return Array::ofSize(number); }
Array infinity() { return Array::ofFloat(std::numeric_limits<double>::infinity()); }

/// NumPy's arithmetic on two bools: some of it is logic, and the rest works on integers.
std::pair<Op, Kind> onBools(const Builder& b, Op op) {
  switch (op) {
    case Op::Add:
    case Op::Maximum: return {Op::BitOr, kBool};
    case Op::Mul:
    case Op::Minimum: return {Op::BitAnd, kBool};
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return {op, kBool};
    case Op::Sub: throw b.error("bools cannot be subtracted: write `a ^ b`, or cast them with `i32(x)`");
    default: return {op, kWeakInteger};
  }
}

/// `bound` where `isBeyond`, so that `x` keeps its gradient at the bound itself. A NaN in either comes
/// through.
Array limit(Builder& b, const Array& x, const Array& bound, Array isBeyond) {
  const Array isMissing = isNan(b, bound);
  if (isMissing != Array::ofBool(false)) isBeyond = either(b, isBeyond, isMissing);
  return where(b, isBeyond, bound, x);
}

}  // namespace

Array applyConverted(Builder& b, Op op, const Arrays& operands) {
  const Kind kind = isComparison(op) ? kBool : operands.back().kind();
  std::vector<ir::Literal> literals;
  for (const Array& operand : operands)
    if (std::optional<ir::Literal> literal = operand.literal()) literals.push_back(std::move(*literal));
  if (literals.size() == operands.size()) return Array::ofScalar(foldOperation(op, literals), kind.weak);
  if (operands.size() == 2)
    if (std::optional<Array> result = applyToSizes(op, operands[0], operands[1])) return *result;

  Shape shape;
  for (const Array& operand : operands) shape = broadcastShapes(b, shape, operand.shape());
  ir::Values values;
  for (const Array& operand : operands) values.push_back(b.emit(broadcastTo(b, operand, shape)));
  Array result(b.add(op, std::move(values)), kind.weak);
  if (operands.size() != 2 || kind.dtype != DType::I64) return result;
  return result.withBounds(boundsOf(op, operands[0], operands[1]));
}

Array apply(Builder& b, Op op, const Array& x) {
  if (const auto exact = x.exactInteger(); exact && (op == Op::Neg || op == Op::Abs))
    return Array::ofInteger(op == Op::Neg || *exact < 0 ? -*exact : *exact);
  if (isFloat(x.dtype())) return cast(b, applyConverted(b, op, {widen(b, x)}), x.kind());
  if (op == Op::Floor || op == Op::Ceil || op == Op::Round) return x;
  if (infoOf(op).domain == ir::Domain::Floats) return applyConverted(b, op, {asFloat(b, x)});
  if (x.dtype() == DType::Bool) {
    if (op == Op::Neg) throw b.error("a bool has no negative: write `~x`, or cast it with `i32(x)`");
    return x;
  }
  if (op == Op::Neg && x.dtype() == DType::I64 && x.bounds()) return subtract(b, integer(0), x);
  const bool isFormula = x.size() && !x.size()->isConstant();
  if (isFormula && op == Op::Abs) return apply(b, Op::Maximum, x, apply(b, Op::Neg, x));
  return applyConverted(b, op, {x});
}

Array apply(Builder& b, Op op, const Array& x, const Array& y) {
  if (std::optional<Array> exact = applyExactly(b, op, x, y)) return *exact;
  Kind kind = promote(b, x.kind(), y.kind());
  const ir::Domain domain = infoOf(op).domain;
  const bool isReciprocal = op == Op::Pow && givesFractions(y);
  if (domain == ir::Domain::Floats || op == Op::Div || isReciprocal) kind = floatKind(kind);
  if (domain == ir::Domain::Bits && isFloat(kind.dtype))
    throw b.error("`&`, `|` and `^` take bools or integers, not {} and {}", x.str(), y.str())
        .note({}, "a power is written `x ** y`, and comparisons need parentheses: `(a < x) & (x < b)`");
  // As in NumPy, a comparison of integers is exact.
  if (isComparison(op) && (mayWrap(x, kind.dtype) || mayWrap(y, kind.dtype))) kind = kIndex;
  if (kind == kBool) std::tie(op, kind) = onBools(b, op);
  // An infinity compares with every finite f32 as a larger literal does.
  const auto take = isComparison(op) && isFloat(kind.dtype) ? cast : convert;
  // A literal keeps its digits in arithmetic on halves, but `x == 0.1` holds where x was set to 0.1.
  const auto operand = [&](const Array& z) {
    const bool isRounded = isComparison(op) && z.kind() == kWeakFloat;
    return take(b, isRounded ? cast(b, z, kind) : z, workingKind(kind));
  };
  const Array result = applyConverted(b, op, {operand(x), operand(y)});
  if (isHalf(kind.dtype) && !isComparison(op)) return cast(b, result, kind);
  if (op == Op::Pow && isInteger(kind.dtype)) checkPower(b, x, y, result);
  return result;
}

Array where(Builder& b, const Array& condition, const Array& then, const Array& otherwise) {
  const Kind kind = promote(b, then.kind(), otherwise.kind());
  const Arrays operands{cast(b, condition, kBool), convert(b, then, kind), convert(b, otherwise, kind)};
  const std::optional<ir::Literal> truth = operands[0].literal();
  if (truth && !then.value() && !otherwise.value()) return operands[truth->integerAt(0) ? 1 : 2];
  return applyConverted(b, Op::Select, operands);
}

Array invert(Builder& b, const Array& x) {
  if (isFloat(x.dtype())) throw b.error("`~` takes bools or integers, not {}", x.str());
  return apply(b, Op::BitXor, x, cast(b, integer(-1), x.kind()));
}

Array stopGradient(Builder& b, const Array& x) {
  return x.value() ? x.rearranged(b.add(Op::StopGradient, {x.value()})) : x;
}

Array rsqrt(Builder& b, const Array& x) { return divide(b, integer(1), apply(b, Op::Sqrt, x)); }
Array digamma(Builder& b, const Array& x) { return apply(b, Op::Polygamma, integer(0), x); }

Array relu(Builder& b, const Array& x) { return where(b, lessEqual(b, x, integer(0)), integer(0), x); }

Array gelu(Builder& b, const Array& x) {
  const Array tail = apply(b, Op::Erfc, multiply(b, x, Array::ofFloat(-std::numbers::sqrt2 / 2)));
  return multiply(b, multiply(b, x, Array::ofFloat(0.5)), tail);
}

Array logAddExp(Builder& b, const Array& x, const Array& y) {
  const Kind kind = floatKind(promote(b, x.kind(), y.kind()));
  const Shape shape = broadcastShapes(b, x.shape(), y.shape());
  const auto operand = [&](const Array& z) {
    return ir::Expr(b, b.emit(broadcastTo(b, cast(b, z, kind), shape)));
  };
  const ir::Expr first = operand(x);
  return Array(logOfSum(first, operand(y)).value(), kind.weak);
}

Array clip(Builder& b, const Array& x, const std::optional<Array>& low, const std::optional<Array>& high) {
  const Array raised = low ? limit(b, x, *low, less(b, x, *low)) : x;
  return high ? limit(b, raised, *high, less(b, *high, raised)) : raised;
}

Array isNan(Builder& b, const Array& x) { return apply(b, Op::NotEqual, x, x); }
Array isInf(Builder& b, const Array& x) { return equal(b, apply(b, Op::Abs, x), infinity()); }
Array isFinite(Builder& b, const Array& x) { return less(b, apply(b, Op::Abs, x), infinity()); }

}  // namespace kiln::numpy
