#include "compiler/numpy/elementwise.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "compiler/numpy/promotion.h"
#include "compiler/numpy/sizes.h"
#include "compiler/onnx/operators/activations.h"
#include "compiler/onnx/operators/table.h"
#include "compiler/onnx/size_folder.h"

namespace kiln::onnx {
namespace {

template <Op op>
Results unary(Call& n) {
  return map(op, n[0]);
}

template <Op op>
Results binary(Call& n) {
  return map(op, n[0], n[1]);
}

template <Op op>
Results variadic(Call& n) {
  Tensor total = n[0];
  for (const Array& next : n.inputsFrom(1)) total = map(op, total, next);
  return total;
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

/// Whether the tensor holds sizes. Each call checks that none is negative.
bool holdsSizes(const Tensor& x) {
  const std::optional<Shape> sizes = foldSizes(x.builder(), x);
  if (!sizes || std::ranges::any_of(*sizes, numpy::negativeForLargeDims)) return false;
  x.builder().requireShape(*sizes);
  return true;
}

/// A quotient of integers is truncated.
Results divOp(Call& n) {
  const Tensor x = n[0], y = n[1];
  if (isFloat(x.dtype()) || isFloat(y.dtype())) return x / y;
  const Tensor floor = map(Op::FloorDiv, x, y);
  if (holdsSizes(x) && holdsSizes(y)) return floor;
  return where((floor < 0) & notEqual(floor * y, x), floor + 1, floor);
}

Results modOp(Call& n) {
  const Tensor x = n[0], y = n[1];
  return n.flag("fmod") ? withSignOf(x, map(Op::Mod, magnitudeOf(x), magnitudeOf(y))) : map(Op::Mod, x, y);
}

Results powOp(Call& n) {
  const Tensor x = n[0], y = n[1];
  const DType working = isFloat(x.dtype()) || !isFloat(y.dtype()) ? x.dtype() : DType::F64;
  return map(Op::Pow, x.as(working), y.as(working)).as(x.dtype());
}

Results asinhOp(Call& n) {
  const Tensor a = magnitudeOf(n[0]), isHuge = a > 1e9;
  const Tensor small = where(isHuge, 0, a), huge = where(isHuge, a, 1);
  const Tensor excess = small * small / (1 + map(Op::Sqrt, 1 + small * small));
  return withSignOf(n[0],
                    where(isHuge, map(Op::Log, huge) + std::numbers::ln2, map(Op::Log1p, small + excess)));
}

Results acoshOp(Call& n) {
  return 2 * map(Op::Log, map(Op::Sqrt, (n[0] + 1) / 2) + map(Op::Sqrt, (n[0] - 1) / 2));
}

Results geluOp(Call& n) {
  const Tensor x = n[0];
  if (n.choice("approximate", {"none", "tanh"}) == "none") return gelu(n.b, x);
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return 0.5 * x * (1 + map(Op::Tanh, kRootOfTwoOverPi * (x + 0.044715 * x * x * x)));
}

Results preluOp(Call& n) {
  if (n.opset < 7) throw n.b.error("Kiln has PRelu only from opset 7");
  return where(n[0] < 0, n[1] * n[0], n[0]);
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
  return n[0].as(dtype);
}

Results dropoutOp(Call& n) {
  n.ignore({"ratio", "seed", "is_test"});
  const bool hasRatio = n.has(1);
  if (n.has(2) && n.integerAt(2) != 0 && (!hasRatio || n.numberAt(1) != 0))
    throw n.b.error("Kiln has no Dropout in training mode; export the model for inference");
  const Tensor mask = n(broadcastTo(n.b, Array::ofBool(true), n[0].shape()));
  return {n[0], n.opset < 10 ? mask.as(n[0].dtype()) : mask};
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
      {"Dropout", dropoutOp, {2}},
      {"Equal", binary<Op::Equal>},
      {"Erf", [](Call& n) -> Results { return map(Op::Erf, n[0]).as(n[0].dtype()); }},
      {"Exp", unary<Op::Exp>},
      {"Expm1", unary<Op::Expm1>},
      {"Floor", unary<Op::Floor>},
      {"Gelu", geluOp},
      {"Greater", [](Call& n) -> Results { return n[0] > n[1]; }},
      {"GreaterOrEqual", [](Call& n) -> Results { return n[0] >= n[1]; }},
      {"Identity", [](Call& n) -> Results { return n[0]; }},
      {"IsInf", isInfOp},
      {"IsNaN", [](Call& n) -> Results { return isNan(n.b, n[0]); }},
      {"Less", binary<Op::Less>},
      {"LessOrEqual", binary<Op::LessEqual>},
      {"Log", unary<Op::Log>},
      {"Log1p", unary<Op::Log1p>},
      {"Max", variadic<Op::Maximum>},
      {"Mean", [](Call& n) -> Results { return n(variadic<Op::Add>(n).front()) / n.inputCount(); }},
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
      {"Tan", unary<Op::Tan>},
      {"Where", [](Call& n) -> Results { return where(n[0], n[1], n[2]); }},
      {"Xor", binary<Op::BitXor>},
  };
  for (const Activation& activation : activations()) table.push_back({activation.name, activate});
  return table;
}

}  // namespace kiln::onnx
