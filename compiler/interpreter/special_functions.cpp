#include <cmath>
#include <limits>
#include <numbers>

#include "codegen_templates/common/special/scalars.h"
#include "compiler/interpreter/operations.h"
#include "compiler/support/diagnostic.h"

// The functions that a kernel takes in vectors are worked out here by their definitions, in long double. The
// others are the kernels' own code.

namespace kiln::interpreter {
namespace {

using ir::Op;

constexpr WideFloat kRootOfTwo = std::numbers::sqrt2_v<WideFloat>;
constexpr WideFloat kInverseRootOfPi = std::numbers::inv_sqrtpi_v<WideFloat>;

WideFloat scaledErfc(WideFloat x) {
  if (!(x > 20)) return std::exp(x * x) * std::erfc(x);
  WideFloat series = 1;
  for (int k = 12; k > 0; --k) series = 1 - (k - 0.5L) / (x * x) * series;
  return kInverseRootOfPi * series / x;
}

WideFloat normalCdf(WideFloat x) { return std::erfc(-x / kRootOfTwo) / 2; }

WideFloat logNormalCdf(WideFloat x) {
  return x > 0 ? std::log1p(-normalCdf(-x)) : std::log(scaledErfc(-x / kRootOfTwo) / 2) - x * x / 2;
}

/// The y >= 0 with erf(y) = x and erfc(y) = complement, by Newton's method on -log(erfc(y)), which is convex.
WideFloat erfRoot(WideFloat x, WideFloat complement) {
  if (complement == 0) return std::numeric_limits<WideFloat>::infinity();
  const WideFloat target = x < 0.5 ? -std::log1p(-x) : -std::log(complement);
  WideFloat y = std::min(std::sqrt(target), target);
  for (int step = 0; step < 8; ++step) {
    const WideFloat reached = y < 0.5 ? -std::log1p(-std::erf(y)) : y * y - std::log(scaledErfc(y));
    y += (target - reached) * scaledErfc(y) / (2 * kInverseRootOfPi);
  }
  return y;
}

template <int kArity, class F>
double partialOf(F function, const double* operands) {
  using namespace kn::special;
  const double code = operands[0];
  if (code == 0) return partial<1, kArity>(function, code, operands + 1);
  for (int i = 0; i < kArity; ++i)
    if (code == codeOfSlope(i)) return partial<2, kArity>(function, code, operands + 1);
  return partial<kMaxCoefficients, kArity>(function, code, operands + 1);
}

}  // namespace

double applySpecialFunction(Op op, const double* operands) {
  const WideFloat x = operands[0];
  switch (op) {
    case Op::Hypot: return std::hypot(operands[0], operands[1]);
    case Op::Logit: return x < 0.25 ? std::log(x / (1 - x)) : 2 * std::atanh(2 * x - 1);
    case Op::Log1mexp: return x > -1 ? std::log(-std::expm1(x)) : std::log1p(-std::exp(x));
    case Op::Erfcx: return scaledErfc(x);
    case Op::Erfinv: return std::copysign(erfRoot(std::abs(x), 1 - std::abs(x)), x);
    case Op::Ndtr: return normalCdf(x);
    case Op::Ndtri:
      return std::copysign(kRootOfTwo * erfRoot(std::abs(2 * x - 1), 2 * std::min(x, 1 - x)), 2 * x - 1);
    case Op::LogNdtr: return logNormalCdf(x);
    case Op::LogNdtrSlope: return kRootOfTwo * kInverseRootOfPi / scaledErfc(-x / kRootOfTwo);
#define KN_MEANING_OF(op, function, arity, cost) \
  case Op::op: return partialOf<arity>(KN_IN_TAYLOR_ARITHMETIC(function), operands);
      KN_TAYLOR_TABLE(KN_MEANING_OF)
#undef KN_MEANING_OF
    case Op::GammaLogQuantile: return kn::special::gammaLogQuantile(operands[0], operands[1]);
    case Op::DrawPoisson: return kn::special::drawPoisson(operands[0], operands[1]);
    default: throw InternalError("`{}` does not take floats", ir::infoOf(op).name);
  }
}

}  // namespace kiln::interpreter
