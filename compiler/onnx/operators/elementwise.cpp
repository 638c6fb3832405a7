#include "compiler/numpy/elementwise.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"
#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/quantization.h"
#include "compiler/onnx/size_folder.h"
#include "compiler/onnx/size_formulas.h"
#include "compiler/onnx/translation.h"

namespace kiln::onnx {
namespace {

template <Op op>
Results unary(Call& n) {
  return map(op, n[0]);
}

std::pair<Tensor, Tensor> bothOperands(Call& n) {
  const std::vector<Tensor> operands = n.broadcastInputs(2);
  return {operands[0], operands[1]};
}

template <Op op>
Results binary(Call& n) {
  const auto [x, y] = bothOperands(n);
  return map(op, x, y);
}

template <Op op>
Results swapped(Call& n) {
  const auto [x, y] = bothOperands(n);
  return map(op, y, x);
}

Tensor combineAll(Call& n, Op op) {
  Tensor total = n[0];
  for (const Array& next : n.inputsFrom(1)) {
    const std::vector<Tensor> operands = n.broadcaster.stretchTogether({total, next});
    total = map(op, operands[0], operands[1]);
  }
  return total;
}

template <Op op>
Results variadic(Call& n) {
  return combineAll(n, op);
}

Results activate(Call& n) {
  const Activation& activation = *std::ranges::find(activations(), n.op(), &Activation::name);
  Activation::Values values{};
  for (size_t i = 0; i < activation.parameters.size(); ++i)
    values[i] = n.number(activation.parameters[i].name, activation.parameters[i].otherwise);
  return activation.apply(n[0], values);
}

/// Unlike `abs` and `sign`, these keep the derivative at 0.
Tensor withSignOf(const Tensor& x, const Tensor& magnitude) { return where(x < 0, -magnitude, magnitude); }
Tensor magnitudeOf(const Tensor& x) { return withSignOf(x, x); }

/// The sizes that the tensor holds, if none is negative for large dims.
std::optional<Shape> sizesIn(const Tensor& x) {
  const std::optional<Shape> sizes = foldSizes(x.builder(), x);
  return sizes && std::ranges::none_of(*sizes, numpy::negativeForLargeDims) ? sizes : std::nullopt;
}

/// A quotient of integers is truncated. One of sizes gets as short a formula as it can.
Results divOp(Call& n) {
  const auto [x, y] = bothOperands(n);
  if (isFloat(x.dtype()) || isFloat(y.dtype())) return x / y;
  const std::optional<Shape> dividends = sizesIn(x), divisors = sizesIn(y);
  if (!dividends || !divisors) return truncatedQuotient(x, y);
  n.b.requireShape(*divisors);
  const auto isNonNegative = [&](const Size& size) { return n.b.knownNonNegative(size); };
  if (n.translation.smallDims() == SmallDims::Exact && !std::ranges::all_of(*dividends, isNonNegative) &&
      std::ranges::all_of(*dividends, isShortFormula))
    return map(Op::FloorDiv, map(Op::Maximum, x, 0), y) - map(Op::FloorDiv, map(Op::Maximum, -x, 0), y);
  n.b.requireShape(*dividends);
  return map(Op::FloorDiv, x, y);
}

/// With `fmod`, the remainder has the dividend's sign.
Results modOp(Call& n) {
  const auto [x, y] = bothOperands(n);
  if (!n.flag("fmod")) return map(Op::Mod, x, y);
  if (isFloat(x.dtype())) return withSignOf(x, map(Op::Mod, magnitudeOf(x), magnitudeOf(y)));
  // The least integer has no magnitude.
  const Tensor remainder = map(Op::Mod, x, y);
  return where(notEqual(x < 0, y < 0) & notEqual(remainder, 0), remainder - y, remainder);
}

Tensor wholePower(const Tensor& x, const Tensor& exponent) {
  const Tensor power = map(Op::Pow, x, exponent.as(x.dtype()));
  const int64_t exact = int64_t{1} << (x.dtype() == DType::F32 ? std::numeric_limits<float>::digits
                                                               : std::numeric_limits<double>::digits);
  if (const std::optional<numpy::Bounds> bounds = exponent.bounds();
      bounds && provablyAtMost(-exact, bounds->low) && provablyAtMost(bounds->high, exact))
    return power;
  // A larger exponent becomes an even float, which loses the sign. The reciprocal finds that of -0.
  const Tensor whole = exponent.as(DType::I64);
  const Tensor wasOdd = ((whole > exact) | (whole < -exact)) & notEqual(whole & 1, 0);
  return where(wasOdd & ((x < 0) | (1 / x < 0)), -power, power);
}

/// The result has the base's dtype, which may be too narrow for the exponent.
Results powOp(Call& n) {
  const auto [x, y] = bothOperands(n);
  if (isFloat(x.dtype()) && !isFloat(y.dtype())) return wholePower(x, y);
  const DType working = x.dtype() == y.dtype() ? x.dtype() : isFloat(y.dtype()) ? DType::F64 : DType::I64;
  return map(Op::Pow, x.as(working), y.as(working)).as(x.dtype());
}

/// Above this, asinh and acosh are log(2 x), and their formulas would go on to overflow.
constexpr double kHugeArgument = 1e9;

Tensor orLogOfTwice(const Tensor& x, const Tensor& moderate) {
  const Tensor isHuge = x > kHugeArgument;
  return where(isHuge, map(Op::Log, where(isHuge, x, 1)) + std::numbers::ln2, moderate);
}

Results asinhOp(Call& n) {
  const Tensor magnitude = magnitudeOf(n[0]), a = where(magnitude > kHugeArgument, 0, magnitude);
  const Tensor excess = a * a / (1 + map(Op::Sqrt, 1 + a * a));
  return withSignOf(n[0], orLogOfTwice(magnitude, map(Op::Log1p, a + excess)));
}

/// It works on x - 1, which is exact near 1. Taking the roots apart makes it NaN for all x below 1.
Results acoshOp(Call& n) {
  const Tensor t = where(n[0] > kHugeArgument, 1, n[0] - 1);
  return orLogOfTwice(n[0], map(Op::Log1p, t + map(Op::Sqrt, t) * map(Op::Sqrt, t + 2)));
}

Results whereOp(Call& n) {
  const std::vector<Tensor> operands = n.broadcastInputs(3);
  return where(operands[0], operands[1], operands[2]);
}

Tensor geluOf(Call& n) {
  const Tensor x = n[0];
  if (n.choice("approximate", {"none", "tanh"}) == "none") return n(gelu(n.b, x));
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  // (1 + tanh(u)) / 2, which would cancel for negative u, is sigmoid(2 u).
  return x * map(Op::Sigmoid, 2 * kRootOfTwoOverPi * x * (1 + 0.044715 * x * x));
}

Results swiGluOp(Call& n) {
  return n[0] * map(Op::Sigmoid, n.number("alpha", 1) * n[0]) * n[1].fitted(n[0].shape());
}

/// Before opset 7, a vector has a slope for each channel.
Results preluOp(Call& n) {
  const Tensor x = n[0];
  const bool isPerChannel = n.opset < 7 && x.rank() > 1 && n[1].rank() == 1 && n[1].extent(0) != 1;
  return where(x < 0, (isPerChannel ? n[1].alignedWith(x, 1) : n.broadcastInput(1, x)) * x, x);
}

Results clipOp(Call& n) {
  const auto bound = [&](std::string_view name, int place) -> std::optional<Array> {
    if (n.has(name)) return Array::ofFloat(n.number(name));
    return n.has(place) ? std::optional<Array>(n[place]) : std::nullopt;
  };
  return clip(n.b, n[0], bound("min", 1), bound("max", 2));
}

Results isInfOp(Call& n) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return (equal(n[0], kInfinity) & Array::ofBool(n.flag("detect_positive", true))) |
         (equal(n[0], -kInfinity) & Array::ofBool(n.flag("detect_negative", true)));
}

Results castTo(Call& n, DType dtype) {
  n.ignore({"saturate", "round_mode"});  // They concern only 8-bit floats.
  return (std::holds_alternative<Codes>(n.operand(0)) ? codesAt(n, 0) : n[0]).as(dtype);
}

}  // namespace

Operators elementwiseOperators() {
  Operators table = {
      {"Abs", unary<Op::Abs>},
      {"Acos", unary<Op::Arccos>},
      {"Acosh", acoshOp},
      {"Add", binary<Op::Add>},
      {"And", binary<Op::BitAnd>},
      {"Asin", unary<Op::Arcsin>},
      {"Asinh", asinhOp},
      {"Atan", unary<Op::Arctan>},
      {"Atanh", [](Call& n) -> Results { return 0.5 * (map(Op::Log1p, n[0]) - map(Op::Log1p, -n[0])); }},
      {"BitwiseAnd", binary<Op::BitAnd>},
      {"BitwiseNot", [](Call& n) -> Results { return invert(n.b, n[0]); }},
      {"BitwiseOr", binary<Op::BitOr>},
      {"BitwiseXor", binary<Op::BitXor>},
      {"Cast", [](Call& n) { return castTo(n, n.toDType(n.integer("to"))); }},
      {"CastLike", [](Call& n) { return castTo(n, n[1].dtype()); }},
      {"Ceil", unary<Op::Ceil>},
      {"Clip", clipOp},
      {"Cos", unary<Op::Cos>},
      {"Cosh", unary<Op::Cosh>},
      {"Div", divOp},
      {"Equal", binary<Op::Equal>},
      {"Erf", [](Call& n) -> Results { return map(Op::Erf, n[0]).as(n[0].dtype()); }},
      {"Exp", unary<Op::Exp>},
      {"Expm1", unary<Op::Expm1>},
      {"Floor", unary<Op::Floor>},
      {"GeGLU", [](Call& n) -> Results { return geluOf(n) * n[1].fitted(n[0].shape()); }},
      {"Gelu", [](Call& n) -> Results { return geluOf(n); }},
      {"Greater", swapped<Op::Less>},
      {"GreaterOrEqual", swapped<Op::LessEqual>},
      {"Identity", [](Call& n) -> Results { return {n.operand(0)}; }},
      {"IsInf", isInfOp},
      {"IsNaN", [](Call& n) -> Results { return isNan(n.b, n[0]); }},
      {"Less", binary<Op::Less>},
      {"LessOrEqual", binary<Op::LessEqual>},
      {"Log", unary<Op::Log>},
      {"Log1p", unary<Op::Log1p>},
      {"Max", variadic<Op::Maximum>},
      {"Mean", [](Call& n) -> Results { return combineAll(n, Op::Add) / n.inputCount(); }},
      {"Min", variadic<Op::Minimum>},
      {"Mod", modOp},
      {"Mul", binary<Op::Mul>},
      {"Neg", unary<Op::Neg>},
      {"Not", [](Call& n) -> Results { return invert(n.b, n[0]); }},
      {"Or", binary<Op::BitOr>},
      {"PRelu", preluOp},
      {"Pow", powOp},
      {"Reciprocal", [](Call& n) -> Results { return 1 / n[0]; }},
      {"Round", unary<Op::Round>},
      {"Sign", unary<Op::Sign>},
      {"Sin", unary<Op::Sin>},
      {"Sinh", unary<Op::Sinh>},
      {"Sqrt", unary<Op::Sqrt>},
      {"Sub", binary<Op::Sub>},
      {"Sum", variadic<Op::Add>},
      {"SwiGLU", swiGluOp},
      {"Tan", unary<Op::Tan>},
      {"Where", whereOp},
      {"Xor", binary<Op::BitXor>},
  };
  for (const Activation& activation : activations()) table.push_back({activation.name, activate});
  return table;
}

}  // namespace kiln::onnx
