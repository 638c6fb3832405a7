#include "compiler/onnx/operators/activations.h"

#include "compiler/numpy/elementwise.h"

namespace kiln::onnx {
namespace {

/// The exponential never sees a positive number, whose overflow would spoil the gradient.
Tensor exponentialLinear(const Tensor& x, double alpha, double scale) {
  return where(x > 0, x, alpha * map(Op::Expm1, where(x > 0, 0, x) / scale));
}

}  // namespace

const std::vector<Activation>& activations() {
  using X = const Tensor&;
  using P = Activation::Values;
  static const std::vector<Activation> table = {
      {"Celu", [](X x, P p) { return exponentialLinear(x, p[0], p[0]); }, {{"alpha", 1}}},
      {"Elu", [](X x, P p) { return exponentialLinear(x, p[0], 1); }, {{"alpha", 1}}},
      {"HardSigmoid", [](X x, P p) { return clamp(p[0] * x + p[1], 0, 1); }, {{"alpha", 0.2}, {"beta", 0.5}}},
      {"HardSwish", [](X x, P) { return x * clamp(x * (1.0 / 6) + 0.5, 0, 1); }},
      {"LeakyRelu", [](X x, P p) { return where(x < 0, p[0] * x, x); }, {{"alpha", 0.01}}},
      {"Mish", [](X x, P) { return x * map(Op::Tanh, map(Op::Softplus, x)); }},
      {"Relu", [](X x, P) { return x.with(relu(x.builder(), x)); }},
      {"Selu",
       [](X x, P p) { return p[1] * exponentialLinear(x, p[0], 1); },
       {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}},
      {"Shrink",
       [](X x, P p) { return where(x < -p[1], x + p[0], where(x > p[1], x - p[0], 0)).as(x.dtype()); },
       {{"bias", 0}, {"lambd", 0.5}}},
      {"Sigmoid", [](X x, P) { return map(Op::Sigmoid, x); }},
      {"Softplus", [](X x, P) { return map(Op::Softplus, x); }},
      {"Softsign", [](X x, P) { return x / (1 + map(Op::Abs, x)); }},
      {"Swish", [](X x, P p) { return x * map(Op::Sigmoid, p[0] * x); }, {{"alpha", 1}}},
      {"Tanh", [](X x, P) { return map(Op::Tanh, x); }},
      {"ThresholdedRelu", [](X x, P p) { return where(x > p[0], x, 0); }, {{"alpha", 1}}},
  };
  return table;
}

}  // namespace kiln::onnx
