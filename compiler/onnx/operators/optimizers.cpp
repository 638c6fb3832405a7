#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// One tensor's part in a step.
struct OptimizerStep {
  Tensor rate;
  Tensor count;  // Of the earlier steps.
  Tensor value;
  Tensor gradient;  // With that of the penalty on the norm.
  std::vector<Tensor> moments;
};

/// The inputs are the rate, the count, all the values, all the gradients, and then each moment of all.
/// `update` gives a value and its moments, and the outputs are grouped likewise.
template <int momentCount, Arrays (*update)(Call&, const OptimizerStep&)>
Results optimizerOp(Call& n) {
  const int tensors = (n.inputCount() - 2) / (2 + momentCount);
  if (tensors < 1 || n.inputCount() != 2 + tensors * (2 + momentCount))
    throw n.b.error("{} takes a rate, a count, and {} inputs for each tensor", n.op(), 2 + momentCount);
  Arrays results(tensors * (1 + momentCount));
  for (int i = 0; i < tensors; ++i) {
    const auto input = [&](int group) { return n[2 + group * tensors + i]; };
    const Tensor value = input(0);
    OptimizerStep step{n[0].reshaped({}).as(value.dtype()), n[1].reshaped({}).as(value.dtype()), value,
                       input(1) + n.number("norm_coefficient", 0) * value};
    for (int moment = 0; moment < momentCount; ++moment) step.moments.push_back(input(2 + moment));
    const Arrays updated = update(n, step);
    for (int group = 0; group <= momentCount; ++group) results[group * tensors + i] = updated[group];
  }
  return results;
}

Arrays adagradUpdate(Call& n, const OptimizerStep& s) {
  const Tensor squares = s.moments[0] + s.gradient * s.gradient,
               rate = s.rate / (1 + s.count * n.number("decay_factor", 0));
  return {s.value - rate * s.gradient / (map(Op::Sqrt, squares) + n.number("epsilon", 1e-6)), squares};
}

Arrays adamUpdate(Call& n, const OptimizerStep& s) {
  const double alpha = n.number("alpha", 0.9), beta = n.number("beta", 0.999);
  const Tensor mean = alpha * s.moments[0] + (1 - alpha) * s.gradient,
               power = beta * s.moments[1] + (1 - beta) * s.gradient * s.gradient;
  const Tensor correction =
      map(Op::Sqrt, 1 - map(Op::Pow, beta, s.count)) / (1 - map(Op::Pow, alpha, s.count));
  const Tensor change =
      s.rate * where(s.count > 0, correction, 1) * mean / (map(Op::Sqrt, power) + n.number("epsilon", 1e-6));
  return {(1 - n.number("norm_coefficient_post", 0)) * (s.value - change), mean, power};
}

Arrays momentumUpdate(Call& n, const OptimizerStep& s) {
  const double alpha = n.number("alpha");
  const Tensor velocity =
      alpha * s.moments[0] + where(s.count > 0, n.number("beta") * s.gradient, s.gradient);
  const bool looksAhead = n.choice("mode", {"standard", "nesterov"}) == "nesterov";
  return {s.value - s.rate * (looksAhead ? s.gradient + alpha * velocity : velocity), velocity};
}

}  // namespace

Operators optimizerOperators() {
  return {
      {"ai.onnx.preview.training.Adagrad", optimizerOp<1, adagradUpdate>},
      {"ai.onnx.preview.training.Adam", optimizerOp<2, adamUpdate>},
      {"ai.onnx.preview.training.Momentum", optimizerOp<1, momentumUpdate>},
  };
}

}  // namespace kiln::onnx
