#include <algorithm>
#include <sstream>

#include "compiler/numpy/control_flow.h"
#include "compiler/numpy/einsum.h"
#include "compiler/numpy/elementwise.h"
#include "compiler/numpy/linear_algebra.h"
#include "compiler/numpy/promotion.h"
#include "compiler/numpy/reductions.h"
#include "compiler/numpy/shaping.h"
#include "compiler/onnx/operators/integer_products.h"
#include "compiler/onnx/operators/table.h"

namespace kiln::onnx {
namespace {

/// Only the axes before the matrices' broadcast.
Results matMulOp(Call& n) {
  const Tensor x = n[0], y = n[1];
  if (const std::optional<Tensor> product = productOfCodes(n, x, y)) return *product;
  if (x.rank() <= 2 || y.rank() <= 2) return matmul(x, y);
  const Shape batch = n.broadcaster.commonShape({x.shape().begin(), x.shape().end() - 2},
                                                {y.shape().begin(), y.shape().end() - 2});
  const auto stretched = [&](const Tensor& matrices) {
    Shape shape = batch;
    shape.insert(shape.end(), {matrices.extent(-2), matrices.extent(-1)});
    return n.broadcaster.stretch(matrices, shape);
  };
  return matmul(stretched(x), stretched(y));
}

/// From opset 29, the first operand may have any rank.
Results gemmOp(Call& n) {
  const auto oriented = [&](const Tensor& x, std::string_view flag) {
    return n.flag(flag) && x.rank() > 1 ? x.withAxisMoved(-1, -2) : x;
  };
  const auto scaled = [](const Tensor& x, double factor) { return factor == 1 ? x : x * factor; };
  const Tensor x = oriented(n.opset < 29 ? n.withRank(0, 2) : n.withLeastRank(0, 1), "transA");
  const std::optional<Tensor> exact =
      productOfCodes(n, n[0], n.withRank(1, 2), n.flag("transA"), n.flag("transB"));
  const Tensor product = scaled(exact ? *exact : matmul(x, oriented(n[1], "transB")), n.number("alpha", 1));
  const double beta = n.number("beta", 1);
  if (!n.has(2) || beta == 0) return product.as(x.dtype());
  return (product + broadcastTo(n.b, scaled(n.broadcastInput(2, product), beta), product.shape()))
      .as(x.dtype());
}

/// One product for each selection, so that no matrix is copied for each token.
Results groupedMatMulOp(Call& n) {
  const Tensor x = n.withRank(0, 2), stored = n.withRank(1, 3);
  const Tensor weights = n.flag("transB") ? stored.transposed({0, 2, 1}) : stored;
  const Size selections = n.withRank(2, 2).extent(1), count = x.extent(0) * selections;
  const Tensor groups = n[2].fitted({x.extent(0), selections}).reshaped({count});
  const auto select = [&](const Array&, const Arrays&, const Arrays& choice) {
    return numpy::Scanned{{}, {matmul(n(choice[0]), weights.at(choice[1]))}};
  };
  const Tensor products = n(scan(n.b, count, {}, {repeat(n.b, x, selections, 0), groups}, select).outputs[0]);
  return (n.has(3) ? products + n.withRank(3, 2).at(groups) : products)
      .reshaped({x.extent(0), selections, weights.extent(2)});
}

/// A character for each axis of each operand, with digits for those of `...`. Nothing if the formula does not
/// fit the operands, which `numpy::einsum` explains.
std::vector<std::string> axisLabels(std::string formula, const Arrays& operands) {
  std::erase(formula, ' ');
  std::istringstream terms(formula.substr(0, formula.find("->")));
  std::vector<std::string> all;
  for (const Array& operand : operands) {
    std::string& labels = all.emplace_back();
    std::getline(terms, labels, ',');
    if (const size_t dots = labels.find("..."); dots != std::string::npos) {
      labels.erase(dots, 3);
      for (char digit = '0'; std::ssize(labels) < operand.rank(); ++digit) labels.insert(dots, 1, digit);
    }
    if (std::ssize(labels) != operand.rank()) return {};
  }
  return all;
}

/// Axes with one label broadcast together.
Arrays stretchedByLabel(Call& n, const std::string& formula) {
  Arrays operands = n.inputsFrom(0);
  const std::vector<std::string> labels = axisLabels(formula, operands);
  std::map<char, Shape> sizes;
  for (size_t i = 0; i < labels.size(); ++i)
    for (int axis = 0; axis < operands[i].rank(); ++axis)
      sizes[labels[i][axis]] = n.broadcaster.commonShape(sizes[labels[i][axis]], {operands[i].shape()[axis]});
  for (size_t i = 0; i < labels.size(); ++i) {
    Shape shape;
    for (const char label : labels[i]) shape.push_back(sizes[label].front());
    operands[i] = n.broadcaster.stretch(n(operands[i]), shape);
  }
  return operands;
}

/// Without an output, a formula gives the letters that appear once, in alphabetical order.
Results einsumOp(Call& n) {
  std::string formula = n.text("equation");
  if (formula.find("->") == std::string::npos) {
    std::string output = formula.find("...") == std::string::npos ? "" : "...";
    for (char letter = 'A'; letter <= 'z'; ++letter)
      if (std::ranges::count(formula, letter) == 1) output += letter;
    formula += "->" + output;
  }
  return einsum(n.b, formula, stretchedByLabel(n, formula));
}

/// An input with one value for each channel of `x`, in a shape that broadcasts to it.
Tensor perChannel(const Tensor& values, const Tensor& x) { return values.as(x.dtype()).alignedWith(x, 1); }

struct Centred {
  Tensor value;
  Tensor mean;
};

/// It sums the differences from the first element, so that a constant row becomes exactly 0. Otherwise the
/// rounding of its mean would be scaled up to look like data.
Centred centre(const Tensor& x, const Axes& axes) {
  Tensor first = x.with(stopGradient(x.builder(), x));
  for (const int axis : axes) {
    first = first.part(axis, 0, minimum(x.extent(axis), 1));
    if (first.extent(axis) != 1) first = sumOver(first, {axis});  // The axis may be empty.
  }
  const Tensor shifted = x - first, offset = meanOver(shifted, axes);
  return {shifted - offset, first + offset};
}

struct Standardized {
  Tensor value;
  Tensor mean;
  Tensor variance;
  Tensor inverseDeviation;
};

Standardized standardize(Call& n, const Tensor& x, const Axes& axes) {
  n.ignore({"stash_type"});  // No sum is narrower than f32.
  const auto [centred, mean] = centre(x, axes);
  const Tensor variance = meanOver(centred * centred, axes);
  const Tensor inverse = n(rsqrt(n.b, variance + n.number("epsilon", 1e-5)));
  return {centred * inverse, mean, variance, inverse};
}

Results batchNormalizationOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2), scale = perChannel(n[1], x), shift = perChannel(n[2], x);
  const double momentum = n.number("momentum", 0.9);
  if (!n.flag("spatial", true)) throw n.b.error("Kiln has no BatchNormalization with spatial=0");
  if (n.flag("training_mode")) {
    const Standardized batch = standardize(n, x, ir::otherAxes({1}, x.rank()));
    const auto running = [&](int output, const Tensor& now) {
      const Tensor old = n[output + 2],
                   blend = old * momentum + now.as(old.dtype()).reshaped(old.shape()) * (1 - momentum);
      return n.declareOutput(output, blend, n.declaredInput(output + 2));
    };
    return {batch.value * scale + shift, running(1, batch.mean), running(2, batch.variance)};
  }
  // The statistics were measured, and fine-tuning must leave them alone.
  const Tensor mean = perChannel(n(stopGradient(n.b, n[3])), x),
               variance = perChannel(n(stopGradient(n.b, n[4])), x);
  return (x - mean) * (scale / map(Op::Sqrt, variance + n.number("epsilon", 1e-5))) + shift;
}

Results instanceNormalizationOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  return standardize(n, x, ir::axisRange(2, x.rank())).value * perChannel(n[1], x) + perChannel(n[2], x);
}

/// Before opset 21, the scale and shift are a group's, not a channel's.
Results groupNormalizationOp(Call& n) {
  const Tensor x = n.withLeastRank(0, 2);
  const Size groups = n.integer("num_groups"),
             space = elementCount(Shape(x.shape().begin() + 2, x.shape().end()));
  const Tensor grouped =
      standardize(n, x.reshaped({x.extent(0), groups, floorDiv(x.extent(1), groups) * space}), {2}).value;
  const Tensor y = n.opset < 21 ? grouped : grouped.reshaped(x.shape());
  return (y * perChannel(n[1], y) + perChannel(n[2], y)).reshaped(x.shape());
}

Results layerNormalizationOp(Call& n) {
  const Standardized x = standardize(n, n[0], ir::axisRange(n.axis(-1, n[0].rank()), n[0].rank()));
  const Tensor scaled = x.value * n.broadcastInput(1, n[0]);
  const DType stash =
      n.wantsOutput(1) || n.wantsOutput(2) ? n.toDType(n.integer("stash_type", 1)) : n[0].dtype();
  return {n.has(2) ? scaled + n.broadcastInput(2, n[0]) : scaled, n.declareOutput(1, x.mean, stash),
          n.declareOutput(2, x.inverseDeviation, stash)};
}

Results rmsNormalizationOp(Call& n) {
  n.ignore({"stash_type"});
  const Tensor x = n[0], power = meanOver(x * x, ir::axisRange(n.axis(-1, x.rank()), x.rank()));
  const Tensor y =
      (x * rsqrt(n.b, power + n.number("epsilon", 1e-5))).as(n[1].dtype()) * n.broadcastInput(1, x);
  return n.declareOutput(0, y, n.declaredInput(1));
}

Results meanVarianceNormalizationOp(Call& n) {
  Axes axes = n.axes("axes", 1, n[0].rank()).value_or(Axes{0, 2, 3});
  if (axes.empty()) axes = ir::axisRange(0, n[0].rank());
  std::ranges::sort(axes);
  const Tensor centred = centre(n.withLeastRank(0, axes.empty() ? 0 : axes.back() + 1), axes).value;
  return centred / (map(Op::Sqrt, meanOver(centred * centred, axes)) + n.number("epsilon", 1e-9));
}

Results lpNormalizationOp(Call& n) {
  const Tensor x = n[0];
  const int64_t p = n.integer("p", 2);
  if (p != 1 && p != 2) throw n.b.error("`p` must be 1 or 2, not {}", p);
  const Axes axes{n.axis(-1, x.rank())};
  const Tensor length = p == 1 ? sumOver(map(Op::Abs, x), axes) : n(keepDims(n.b, norm(n.b, x, axes), axes));
  return x / where(equal(length, 0), 1, length);
}

Tensor negativeLogLikelihood(Call& n, const Tensor& logProbabilities) {
  const Tensor label = n.withRank(1, logProbabilities.rank() - 1).as(DType::I64);
  const Tensor counts =
      n.has("ignore_index") ? notEqual(label, n.integer("ignore_index")) : equal(label, label);
  const Tensor safe = where(counts, label, 0);
  const Tensor picked = n(takeAlongAxis(n.b, logProbabilities, safe.withNewAxis(1), 1)).at(0, 1);
  const Tensor weight = n.has(2) ? where(counts, n.withRank(2, 1).at(safe), 0) : counts.as(picked.dtype());
  const Tensor loss = where(counts, -picked * weight, 0);
  const std::string reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return loss;
  const auto total = [&](const Tensor& x) { return n(sum(n.b, x, ir::axisRange(0, x.rank()))); };
  return reduction == "sum" ? total(loss) : total(loss) / total(weight);
}

Results softmaxCrossEntropyOp(Call& n) {
  const Tensor logProbabilities = n(logSoftmax(n.b, n.withLeastRank(0, 2), {1}));
  return {negativeLogLikelihood(n, logProbabilities), logProbabilities};
}

}  // namespace

Operators networkOperators() {
  return {
      {"BatchNormalization", batchNormalizationOp},
      {"Det", [](Call& n) -> Results { return determinant(n.b, n[0]); }},
      {"Einsum", einsumOp},
      {"Gemm", gemmOp},
      {"GroupNormalization", groupNormalizationOp},
      {"GroupedMatMul", groupedMatMulOp},
      {"InstanceNormalization", instanceNormalizationOp},
      {"LayerNormalization", layerNormalizationOp},
      {"LpNormalization", lpNormalizationOp},
      {"MatMul", matMulOp},
      {"MeanVarianceNormalization", meanVarianceNormalizationOp},
      {"NegativeLogLikelihoodLoss",
       [](Call& n) -> Results { return negativeLogLikelihood(n, n.withLeastRank(0, 2)); }},
      {"RMSNormalization", rmsNormalizationOp},
      {"SoftmaxCrossEntropyLoss", softmaxCrossEntropyOp},
  };
}

}  // namespace kiln::onnx
