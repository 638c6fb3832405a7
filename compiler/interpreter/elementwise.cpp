#include <algorithm>
#include <array>
#include <cmath>

#include "codegen_templates/common/special/draws.h"
#include "compiler/interpreter/operations.h"
#include "compiler/support/diagnostic.h"

namespace kiln::interpreter {
namespace {

using ir::Literal;
using ir::Op;

double pythonMod(double a, double b) {
  const double remainder = std::fmod(a, b);
  if (remainder == 0) return std::copysign(0.0, b);
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

/// Consistent with `pythonMod`, which floor(a / b) is not: 1 // 0.1 is 9.
double pythonFloorDiv(double a, double b) {
  if (b == 0) return a / b;
  const double remainder = std::fmod(a, b);
  const bool borrows = remainder != 0 && (remainder < 0) != (b < 0);
  const double quotient = (a - remainder) / b - (borrows ? 1 : 0);
  return quotient == 0 ? std::copysign(0.0, a / b) : std::round(quotient);
}

/// The derivative of height / (1 + exp(-x)).
double logisticSlope(double x, double height) {
  const double decay = std::exp(-std::abs(x));
  return height * decay / ((1 + decay) * (1 + decay));
}

/// One element of each operand.
using FloatOperands = std::array<double, 4>;

double applyToFloats(Op op, const FloatOperands& operands) {
  const double a = operands[0], b = operands[1], c = operands[2];
  switch (op) {
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Sign: return std::isnan(a) ? a : (a > 0) - (a < 0);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
#define KN_MEANING_OF(op, name, inC, ...) \
  case Op::op: return std::inC(a);
      KN_FUNCTION_TABLE(KN_MEANING_OF)
#undef KN_MEANING_OF
    case Op::Lgamma: return kn::special::logGamma(a);
    case Op::Sigmoid: return a < 0 ? std::exp(a) / (1 + std::exp(a)) : 1 / (1 + std::exp(-a));
    case Op::Softplus: return std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)));
    case Op::SigmoidSlope: return logisticSlope(a, 1);
    case Op::TanhSlope: return logisticSlope(2 * a, 4);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::FloorDiv: return pythonFloorDiv(a, b);
    case Op::Mod: return pythonMod(a, b);
    case Op::Pow: return std::pow(a, b);
    case Op::LoweredPow: return std::isnormal(static_cast<float>(a)) ? a / b : std::pow(b, c);
    case Op::Arctan2: return std::atan2(a, b);
    case Op::Polygamma: return kn::special::polygamma(a, b);
    case Op::Maximum: return a >= b || std::isnan(a) ? a : b;
    case Op::Minimum: return a <= b || std::isnan(a) ? a : b;
    case Op::GuardedMul: return a == 0 ? 0 : a * b;
    case Op::GuardedDiv: return a == 0 ? 0 : a / b;
    case Op::Fma: return std::fma(a, b, c);
    case Op::GuardedFma: return a == 0 ? c : std::fma(a, b, c);
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    default: return applySpecialFunction(op, operands.data());
  }
}

/// A negative power is the true one, truncated.
int64_t integerPower(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  WideInteger result = 1;
  WideInteger square = base;
  for (WideInteger bits = exponent; bits != 0; bits >>= 1U, square *= square)
    if ((bits & 1U) != 0) result *= square;
  return result;
}

int64_t applyToIntegers(Op op, int64_t a, int64_t b) {
  const WideInteger x = a;
  const WideInteger y = b;
  switch (op) {
    case Op::Neg: return -x;
    case Op::Abs: return a < 0 ? -x : x;
    case Op::Sign: return (a > 0) - (a < 0);
    case Op::Add: return x + y;
    case Op::Sub: return x - y;
    case Op::Mul: return x * y;
    case Op::FloorDiv: return kn::floorDiv(a, b);
    case Op::Mod: return b == 0 ? 0 : x - y * kn::floorDiv(a, b);
    case Op::Pow: return integerPower(a, b);
    case Op::Maximum: return std::max(a, b);
    case Op::Minimum: return std::min(a, b);
    case Op::BitAnd: return x & y;
    case Op::BitOr: return x | y;
    case Op::BitXor: return x ^ y;
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Hash: return kn::hash(a, b);
    case Op::DrawBelow: return kn::special::drawBelow(a, b);
    default: throw InternalError("`{}` does not take integers", ir::infoOf(op).name);
  }
}

}  // namespace

Literal mapElements(Op op, ir::DType dtype, const Literals& operands) {
  const Literal& a = operands.front();
  const Literal& b = operands[operands.size() / 2];
  const Literal& c = operands.back();
  Literal result(dtype, a.shape());
  for (int64_t i = 0, count = result.size(); i < count; ++i) {
    if (op == Op::Select) {
      copyElements(result, i, a.integerAt(i) != 0 ? b : c, i);
    } else if (ir::isFloat(a.dtype())) {
      FloatOperands x = {};
      for (size_t k = 0; k < operands.size(); ++k) x[k] = operands[k].floatAt(i);
      result.setFloat(i, op == Op::Cast ? x[0] : applyToFloats(op, x));
    } else {
      const int64_t x = a.integerAt(i);
      result.setInteger(i, op == Op::Cast ? x : applyToIntegers(op, x, b.integerAt(i)));
    }
  }
  return result;
}

}  // namespace kiln::interpreter
