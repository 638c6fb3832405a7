#include <cmath>
#include <limits>

#include "compiler/ir/expr.h"
#include "compiler/ir/walk.h"
#include "compiler/passes/simplify/rules.h"

namespace kiln::passes {

using namespace ir;

namespace {

/// Up to here, multiplying is as accurate as users expect of a power.
constexpr double kLargestUnrolledPower = 8;

std::optional<double> numberIn(const Expr& x) {
  const Literal* literal = uniformConstant(x.value());
  return literal ? std::optional(literal->floatAt(0)) : std::nullopt;
}

bool is(const Expr& x, double number) { return isUniformly(x.value(), number); }

std::optional<Expr> negated(const Expr& x) {
  const Node* neg = x->producerIf(Op::Neg);
  return neg ? std::optional(x.with(neg->operand(0))) : std::nullopt;
}

/// Scaling by such a number, or by its reciprocal, does not round in either float type.
bool isPowerOfTwo(std::optional<double> number) {
  int exponent = 0;
  return number && std::abs(std::frexp(*number, &exponent)) == 0.5 && std::abs(exponent) < 100;
}

/// Whether both repeat smaller tensors in the same way, so that their product does too.
bool repeatAlike(const Expr& a, const Expr& b) {
  const Node* first = a->producerIf(Op::Broadcast);
  const Node* second = b->producerIf(Op::Broadcast);
  return first && second && first->attribute == second->attribute;
}

/// A product, as its constant factor and the other.
std::optional<std::pair<Expr, Expr>> scaled(const Expr& x) {
  const Node* product = x->producerIf(Op::Mul);
  if (!product || !uniformConstant(product->operand(0))) return std::nullopt;
  return std::pair(x.with(product->operand(0)), x.with(product->operand(1)));
}

using Simpler = std::optional<Expr>;

Simpler negation(const Expr& x, bool loose) {
  if (const auto inner = negated(x)) return inner;
  if (const auto product = scaled(x)) return -product->first * product->second;
  if (const Node* difference = x->producerIf(Op::Sub); difference && loose) {
    return x.with(difference->operand(1)) - x.with(difference->operand(0));
  }
  return std::nullopt;
}

Simpler addition(const Expr& a, const Expr& b, bool loose) {
  if (loose && is(a, 0)) return b;
  if (loose && is(b, 0)) return a;
  if (loose && a.value() == b.value() && scaled(a)) return 2 * a;
  if (const auto subtrahend = negated(b)) return a - *subtrahend;
  if (const auto subtrahend = negated(a)) return b - *subtrahend;
  return std::nullopt;
}

Simpler subtraction(const Expr& a, const Expr& b, bool loose) {
  if (is(b, 0) && (loose || !std::signbit(*numberIn(b)))) return a;
  if (loose && is(a, 0)) return -b;
  if (const auto addend = negated(b)) return a + *addend;
  return std::nullopt;
}

/// factor * (other * x) as (factor * other) * x, where the new inner product is a constant or a smaller
/// tensor.
Simpler mergeFactors(const Expr& factor, const Expr& product) {
  const Node* inner = product->producerIf(Op::Mul);
  if (!inner) return std::nullopt;
  for (const int side : {0, 1}) {
    const Expr other = product.with(inner->operand(side));
    if (!repeatAlike(factor, other) && !(numberIn(factor) && numberIn(other))) continue;
    // Two constants could overflow or round where neither product did.
    if (numberIn(other) && !isPowerOfTwo(numberIn(other)) && !isPowerOfTwo(numberIn(factor))) continue;
    return (factor * other) * product.with(inner->operand(1 - side));
  }
  return std::nullopt;
}

/// Constants go to the left, and signs move outwards, where a sum absorbs them.
Simpler multiplication(const Expr& a, const Expr& b, bool loose) {
  if (numberIn(b) && !numberIn(a)) return b * a;
  if (is(a, 1)) return b;
  if (is(a, -1)) return -b;
  if (is(a, 0) && !isFloat(a->dtype())) return a;
  if (const auto x = negated(a)) return -(*x * b);
  if (const auto x = negated(b)) return -(a * *x);
  if (!loose) return std::nullopt;
  if (const Simpler merged = mergeFactors(a, b)) return merged;
  return mergeFactors(b, a);
}

Simpler division(const Expr& a, const Expr& b) {
  if (isPowerOfTwo(numberIn(b))) return (1 / *numberIn(b)) * a;
  if (const auto x = negated(a)) return -(*x / b);
  return std::nullopt;
}

Simpler guardedProduct(const Expr& guard, const Expr& factor) {
  if (numberIn(guard)) return is(guard, 0) ? guard.filled(0) : guard * factor;
  if (const auto number = numberIn(factor); number && std::isfinite(*number)) return factor * guard;
  if (const auto x = negated(guard)) return -apply(Op::GuardedMul, {*x, factor});
  if (const auto x = negated(factor)) return -apply(Op::GuardedMul, {guard, *x});
  return std::nullopt;
}

Simpler guardedQuotient(const Expr& guard, const Expr& divisor) {
  if (numberIn(guard)) return is(guard, 0) ? guard.filled(0) : guard / divisor;
  if (const auto number = numberIn(divisor); number && std::abs(*number) > 0) return guard / divisor;
  if (const auto x = negated(guard)) return -apply(Op::GuardedDiv, {*x, divisor});
  return std::nullopt;
}

Expr wholePower(const Expr& x, int exponent) {
  if (exponent < 2) return exponent == 1 ? x : x.filled(1);
  const Expr half = wholePower(x, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * x;
}

Simpler power(const Expr& x, std::optional<double> exponent) {
  if (!exponent || !(std::abs(*exponent) <= kLargestUnrolledPower)) return std::nullopt;
  const bool isWhole = *exponent == std::trunc(*exponent);
  if (isWhole && *exponent >= 0) return wholePower(x, *exponent);
  if (!isFloat(x->dtype())) return std::nullopt;
  if (isWhole) return wholePower(1 / x, -*exponent);
  if (std::abs(*exponent) != 0.5) return std::nullopt;
  // Unlike a square root, the power is positive at -0 and at -inf.
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr isLowest = equal(x, -kInfinity);
  const Expr root = where(isLowest, kInfinity, apply(Op::Abs, {apply(Op::Sqrt, {x})}));
  return *exponent > 0 ? root : 1 / root;
}

Simpler logic(Op op, const Expr& a, const Expr& b) {
  if (a.value() == b.value()) return a;
  if (a->dtype() != DType::Bool || (!numberIn(a) && !numberIn(b))) return std::nullopt;
  const Expr& known = numberIn(a) ? a : b;
  const Expr& other = numberIn(a) ? b : a;
  return is(known, op == Op::BitAnd ? 1 : 0) ? other : known;
}

Simpler selection(const Expr& condition, const Expr& then, const Expr& otherwise) {
  if (numberIn(condition)) return is(condition, 0) ? otherwise : then;
  if (then.value() == otherwise.value()) return then;
  if (then->dtype() == DType::Bool && is(then, 1) && is(otherwise, 0)) return condition;
  return std::nullopt;
}

Simpler conversion(const Expr& x, DType dtype) {
  if (x->dtype() == dtype) return x;
  const Node* inner = x->producerIf(Op::Cast);
  if (!inner || !holdsExactly(x->dtype(), inner->operand(0)->dtype())) return std::nullopt;
  // Narrowing saturates from a float but wraps from an integer.
  if (isFloat(x->dtype()) && !isFloat(inner->operand(0)->dtype()) && !isFloat(dtype)) return std::nullopt;
  return x.with(x.builder().cast(inner->operand(0), dtype));
}

Simpler identity(Builder& builder, const Node& node) {
  const auto operand = [&](int index) { return Expr(builder, node.operand(index)); };
  // Whether the sign of a zero, and overflow on the way to a finite product, do not matter.
  const bool loose = !node.origin.asWritten || !isFloat(node.result()->dtype());
  switch (node.op) {
    case Op::Cast: return conversion(operand(0), node.get<DType>());
    case Op::Neg: return negation(operand(0), loose);
    case Op::Add: return addition(operand(0), operand(1), loose);
    case Op::Sub: return subtraction(operand(0), operand(1), loose);
    case Op::Mul: return multiplication(operand(0), operand(1), loose);
    case Op::Div: return division(operand(0), operand(1));
    case Op::GuardedMul: return guardedProduct(operand(0), operand(1));
    case Op::GuardedDiv: return guardedQuotient(operand(0), operand(1));
    case Op::Pow: return power(operand(0), numberIn(operand(1)));
    case Op::BitAnd:
    case Op::BitOr: return logic(node.op, operand(0), operand(1));
    case Op::Select: return selection(operand(0), operand(1), operand(2));
    default: return std::nullopt;
  }
}

}  // namespace

Value* simplifyArithmetic(Builder& builder, const Node& node) {
  const Simpler simpler = identity(builder, node);
  return simpler ? simpler->value() : nullptr;
}

}  // namespace kiln::passes
